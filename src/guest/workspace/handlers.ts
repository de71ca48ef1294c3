import type { Handlers } from '../../protocol/peer.js'
import type { workspaceOperations } from '../../protocol/workspace-operations.js'
import { captureChanges } from './capture.js'
import type { Workspace } from './workspace.js'

/** `workspace` opens it at its first call. */
export const workspaceHandlers = (
  workspace: (replaces?: boolean) => Promise<Workspace>,
): Handlers<typeof workspaceOperations> => ({
  'workspace.mount': () => workspace().then(() => null),
  'workspace.replace': () => workspace(true).then(() => null),
  'workspace.capture': async (known, call) => captureChanges(await workspace(), known, call).then(() => null),
})
