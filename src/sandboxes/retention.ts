import type { Config } from '../store/config.js'
import type { Registry } from './registry.js'
import type { Sandbox } from './sandbox.js'

const DAY_MS = 86_400_000

interface Droppable {
  savedAt: number
  bytes: number
  drop(): Promise<unknown>
}

/**
 * Drops saved memory, checkpoints and cached copies, oldest first, while they are too old or take too much. The disk of a sandbox, a
 * snapshot, a template or a session is never dropped, nor a checkpoint that is the only place of some work. Returns the bytes freed.
 */
export async function enforceRetention(registry: Registry, { maxAgeDays, maxMiB }: Config['saved']): Promise<number> {
  const items: Droppable[] = []
  for (const sandbox of registry.withRole('sandbox', 'snapshot', 'session')) {
    const memory = isAtRest(sandbox) && sandbox.backend.savedMemory(sandbox.folder)
    if (memory) items.push({ ...memory, drop: () => dropMemory(sandbox) })
  }
  for (const checkpoint of registry.withRole('checkpoint').filter(({ record }) => !record.isKept)) {
    const { createdAt: savedAt, bytes = 0 } = checkpoint.record
    items.push({ savedAt, bytes, drop: async () => checkpoint.record.isKept || registry.remove(checkpoint) })
  }
  for (const copy of registry.withRole('cached')) {
    const { usedAt: savedAt = 0, bytes = 0 } = copy.record
    const memory = copy.backend.savedMemory(copy.folder)?.bytes ?? 0
    items.push({ savedAt, bytes: bytes + memory, drop: () => registry.retire(copy) })
  }

  const total = items.reduce((sum, { bytes }) => sum + bytes, 0)
  let freed = 0
  for (const { savedAt, bytes, drop } of items.sort((a, b) => a.savedAt - b.savedAt)) {
    if (Date.now() - savedAt <= maxAgeDays * DAY_MS && total - freed <= maxMiB * 2 ** 20) break
    await drop()
    freed += bytes
  }
  return freed
}

const isAtRest = ({ record, state }: Sandbox): boolean =>
  record.paused || record.role === 'snapshot' || (record.role === 'session' && state === 'stopped')

export function dropMemory(sandbox: Sandbox): Promise<void> {
  return sandbox.alone(async () => {
    if (!isAtRest(sandbox)) return
    if (sandbox.record.role !== 'session') sandbox.stored.update({ lostMemory: true })
    await sandbox.backend.savedMemory(sandbox.folder)?.discard()
  })
}
