"""The real `harrow` command and sandbox around a scripted graph, with a few lines of shell as every stage.

A stage waits while source/hold-<key> exists, until `go` appears in the task's folder. It runs source/<key>.sh if
there is one, and notes each start in `starts`.
"""

from control_plane.cli.main import main
from control_plane.executors.local.executor import LocalExecutor
from control_plane.scheduler import loop
from tests.support.scripting import scripted_graph
from workflow.graphs import GRAPHS
from workflow.opening import OPENINGS

STAGE = r"""
own=${0%/*}; key=${own##*/}; shard=${key##*-}; rest=${key%-*}; attempt=${rest##*-}; stage=${rest%-*}
echo "$key" >> starts; echo "this is $key"
while [ -e "source/hold-$key" ] && [ ! -e go ]; do sleep 0.1; done
if [ -e "source/$key.sh" ]; then sh "source/$key.sh" || exit; fi
case $stage in
  init) output='{"files": 1}' ;;
  synthesize) output='{"written": []}' ;;
  run) output='{"executions": 1, "cpu_seconds": 1}' ;;
esac
echo "{\"stage\": \"$stage\", \"attempt\": $attempt, \"shard\": $shard, \"output\": $output}" > "$own/partial"
mv "$own/partial" "$own/result.json"
"""

if __name__ == "__main__":
    GRAPHS.update(fuzz=scripted_graph)
    OPENINGS.update(fuzz=["init"])
    loop.executor_for = lambda settings, foreground: LocalExecutor(settings, program=["sh", "-c", STAGE])
    main()
