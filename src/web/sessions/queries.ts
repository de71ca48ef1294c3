import type { SessionInfo } from '../../protocol/api.js'
import type { Diff } from '../../protocol/diff-api.js'
import type { TurnInfo } from '../../protocol/turn-api.js'
import { call, path } from '../api/client.js'
import { type Reading, useGet, useReading } from '../api/queries.js'
import { useRunningTurns } from '../approvals/pending.js'

export interface OfSession {
  session: SessionInfo
}

export const useSessions = (): Reading<SessionInfo[]> => useGet<SessionInfo[]>('/sessions', { everyMs: 5000 })

export const useTurns = (id: string): Reading<TurnInfo[]> => useGet<TurnInfo[]>(path`/sessions/${id}/turns`)

export const diffPath = (id: string): string => path`/sessions/${id}/diffs`

/** It stays as it was read, so that what is applied is what was reviewed. */
export const useDiff = (id: string): Reading<Diff> =>
  useReading(diffPath(id), (signal) => call<Diff>('POST', diffPath(id), { signal }), { isSteady: true })

export function useActivity(id: string): 'working' | 'waiting' | undefined {
  const running = useRunningTurns().data?.find(({ sessionId }) => sessionId === id)
  return running && (running.approvals.length > 0 ? 'waiting' : 'working')
}
