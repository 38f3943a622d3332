import { useRouter } from "next/router";

type Query = Record<string, string | number | null | undefined>;

export function href(path: string, query: Query = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length ? `${path}?${new URLSearchParams(given).toString()}` : path;
}

export const taskHref = (id: string, query: Query = {}) => href("/task", { id, ...query });

export const fileHref = (id: string, path: string, line?: number | null) => taskHref(id, { tab: "files", path, line });

/** Whatever chooses what a page shows is in its address, so that every view can be shared. */
export function useAddress() {
  const router = useRouter();
  const query = Object.fromEntries(new URL(router.asPath, location.origin).searchParams) as Partial<
    Record<string, string>
  >;
  const to = (changes: Query) => href(router.pathname, { ...query, ...changes });
  return {
    query,
    line: Number(query.line) || undefined,
    to,
    push: (changes: Query) => void router.push(to(changes), undefined, { scroll: false }),
    replace: (changes: Query) => void router.replace(to(changes), undefined, { scroll: false }),
  };
}

/** An address can be edited by hand. */
export const oneOf = <T extends string>(choices: Record<T, unknown>, value: string | undefined) =>
  value && Object.hasOwn(choices, value) ? (value as T) : undefined;
