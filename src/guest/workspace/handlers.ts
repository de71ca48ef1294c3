import type { Handlers } from '../../protocol/peer.js'
import type { workspaceOperations } from '../../protocol/workspace-operations.js'
import { captureChanges } from './capture.js'
import { sendCommits } from './commits.js'
import { syncWorkspace } from './sync.js'
import { readSynced } from './synced.js'
import type { Workspace } from './workspace.js'

/** `workspace` opens it at its first call. */
export const workspaceHandlers = (
  workspace: (replaces?: boolean) => Promise<Workspace>,
): Handlers<typeof workspaceOperations> => ({
  'workspace.mount': () => workspace().then(() => null),
  'workspace.replace': () => workspace(true).then(() => null),
  'workspace.capture': async (known, call) => captureChanges(await workspace(), known, call).then(() => null),
  'workspace.synced': () => readSynced()?.id ?? null,
  'workspace.sync': async (request, call) => syncWorkspace(await workspace(), request, call),
  'workspace.commits': async (_, call) => sendCommits(await workspace(), call),
})
