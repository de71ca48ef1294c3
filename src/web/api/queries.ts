// All that the app has read, by the path that it is about. A change marks paths as stale, and what is on screen is read again.
import { type Query, QueryClient, type UseQueryResult, useQuery } from '@tanstack/react-query'
import type { HutchError } from '../../protocol/errors.js'
import { call } from './client.js'

const SETTLE_MS = 60

export const queries = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: 'always', refetchOnWindowFocus: false } },
})

export type Reading<Data> = UseQueryResult<Data, HutchError>

interface Options {
  /** For what the daemon sends no news of. */
  everyMs?: number | false
  /** For what must not change under its reader. Only a `refresh` of its very key reads it again. */
  isSteady?: boolean
}

export function useReading<Data>(
  key: string | undefined,
  read: (signal: AbortSignal) => Promise<Data>,
  { everyMs, isSteady }: Options = {},
): Reading<Data> {
  return useQuery({
    ...{ queryKey: [key], queryFn: ({ signal }) => read(signal), enabled: key !== undefined },
    ...{ refetchInterval: everyMs, meta: { isSteady }, ...(isSteady && { gcTime: 0 }) },
  })
}

export const useGet = <Data>(to: string | undefined, options?: Options): Reading<Data> =>
  useReading(to, (signal) => call<Data>('GET', to ?? '', { signal }), options)

const stale = new Set<string>()
let settling: Promise<void> | undefined

/** A path that ends in `*` stands for all that begin so. Resolves when those on screen have been read again. */
export function refresh(...paths: string[]): Promise<void> {
  for (const one of paths) stale.add(one)
  settling ??= new Promise((resolve) => setTimeout(resolve, SETTLE_MS)).then(async () => {
    const patterns = [...stale]
    stale.clear()
    settling = undefined
    const predicate = ({ queryKey: [key], meta, state }: Query): boolean =>
      patterns.some((one) =>
        one.endsWith('*') ? `${key}`.startsWith(one.slice(0, -1)) && !(meta?.isSteady && !state.error) : key === one,
      )
    // An answer that is on its way may be from before the change.
    await queries.cancelQueries({ predicate })
    await queries.invalidateQueries({ predicate })
  })
  return settling
}
