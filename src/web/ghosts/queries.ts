import type { GhostInfo, Reloaded } from '../../protocol/ghosts/ghost-api.js'
import type { SettingsChange } from '../../protocol/ghosts/settings.js'
import { call, path } from '../api/client.js'
import { type Reading, useGet } from '../api/queries.js'
import { toast } from '../ui/toasts.js'

export const useGhosts = (): Reading<GhostInfo[]> => useGet<GhostInfo[]>('/ghosts')

export async function changeSettings({ name }: GhostInfo, settings: SettingsChange): Promise<void> {
  const { notices } = await call<Reloaded>('PUT', path`/ghosts/${name}/settings`, { json: { settings } })
  notices.forEach(toast)
}

/** What the parts of a ghost's page are given. */
export interface OfGhost {
  ghost: GhostInfo
}
