// Ghosts, sessions and sandboxes, in the one form in which trust is shown.
import type { SessionInfo } from '../../protocol/api.js'
import type { AuditFilter } from '../../protocol/audit-api.js'
import type { Spending } from '../../protocol/budget-api.js'
import type { GhostInfo } from '../../protocol/ghosts/ghost-api.js'
import { inline } from '../../protocol/plain-text.js'
import type { Isolation, SandboxInfo } from '../../protocol/sandbox-api.js'
import { path } from '../api/client.js'
import { useGet } from '../api/queries.js'
import { baseName } from '../text/format.js'
import type { Tone } from '../ui/tag.js'

export interface Agent {
  kind: 'Ghost' | 'Session' | 'Sandbox'
  name: string
  view: string
  sandboxId: string | null
  /** What picks its part of the audit log. */
  filter: Pick<AuditFilter, 'ghost' | 'session' | 'sandbox'>
  ghost?: GhostInfo
}

export const agentOfGhost = (ghost: GhostInfo): Agent => ({
  ...{ kind: 'Ghost', name: ghost.name, view: path`/ghosts/${ghost.name}/trust` },
  ...{ sandboxId: ghost.sandboxId, filter: { ghost: ghost.name }, ghost },
})

export const agentOfSession = ({ id, dir, sandboxId }: SessionInfo): Agent => ({
  ...{ kind: 'Session', name: `${inline(baseName(dir))} ${id}`, view: path`/sessions/${id}/trust` },
  ...{ sandboxId, filter: { session: id } },
})

export const agentOfSandbox = ({ id }: SandboxInfo): Agent => ({
  ...{ kind: 'Sandbox', name: id, view: path`/sandboxes/${id}/trust` },
  ...{ sandboxId: id, filter: { sandbox: id } },
})

/** A ghost's is that of its day, and a session's that of its forks too. A sandbox calls no model. */
export function useSpending({ ghost, filter: { session } }: Agent): Spending | undefined {
  const { data } = useGet<Spending>(session && path`/sessions/${session}/budget`)
  return ghost?.today ?? data
}

export const ISOLATIONS: Record<Isolation, { name: string; tone: Tone; meaning: string }> = {
  hardware: {
    name: 'Hardware VM',
    tone: 'good',
    meaning: 'It has a kernel of its own, behind the processor’s virtualisation.',
  },
  emulation: {
    name: 'Emulated VM',
    tone: 'warn',
    meaning: 'It has a kernel of its own, but emulation is a weaker boundary than hardware.',
  },
  namespace: {
    name: 'Namespace',
    tone: 'bad',
    meaning: 'It shares the host’s kernel, so a flaw there would let it out.',
  },
}
