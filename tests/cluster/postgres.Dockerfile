# Stands in for the official Postgres image where no registry can be reached: Debian's server, with the same
# user id and variables.
ARG BASE
FROM ${BASE}
RUN groupadd --gid 999 postgres && useradd --uid 999 --gid 999 postgres \
 && mkdir /etc/postgresql-common && echo "create_main_cluster = false" >/etc/postgresql-common/createcluster.conf \
 && apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o Dpkg::Options::=--force-unsafe-io postgresql >/dev/null \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && ln -s /usr/lib/postgresql/*/bin/initdb /usr/lib/postgresql/*/bin/postgres /usr/local/bin/
STOPSIGNAL SIGINT
CMD set -e; \
    if [ ! -e "$PGDATA/PG_VERSION" ]; then \
      echo "$POSTGRES_PASSWORD" >/tmp/password; \
      initdb --no-sync --encoding UTF8 --auth-local trust --auth-host scram-sha-256 \
        --username "$POSTGRES_USER" --pwfile /tmp/password; \
      echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"; \
      echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres; \
    fi; \
    exec postgres -c listen_addresses='*'
