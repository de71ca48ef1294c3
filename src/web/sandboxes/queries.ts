import type { SandboxInfo, SandboxPage } from '../../protocol/sandbox-api.js'
import { path } from '../api/client.js'
import { type Reading, useGet } from '../api/queries.js'

export interface OfSandbox {
  sandbox: SandboxInfo
}

export const useSandboxes = (): Reading<SandboxPage> => useGet<SandboxPage>('/sandboxes?limit=1000', { everyMs: 3000 })

export const useSandbox = (id: string | null, everyMs = 3000): Reading<SandboxInfo> =>
  useGet<SandboxInfo>(id ? path`/sandboxes/${id}` : undefined, { everyMs })
