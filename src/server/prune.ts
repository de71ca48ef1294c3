import { BUILD_TEMPLATE } from '../builds/workbench.js'
import type { PruneReport } from '../protocol/api.js'
import type { Registry } from '../sandboxes/registry.js'
import { enforceRetention } from '../sandboxes/retention.js'
import type { Sandbox } from '../sandboxes/sandbox.js'
import { CLI_NAMES, harnessRecipe } from '../templates/harnesses.js'
import type { Core } from './core.js'

/** Frees what no sandbox, session or next start needs. With `all`, the next start builds its images again. */
export async function prune(core: Core, { all }: { all: boolean }): Promise<PruneReport> {
  const { cache, setup, templates, sandboxes, sessions, catalogue } = core
  await sandboxes.pool.drain()
  const backends = Object.values(core.backends)
  const current = await Promise.all(
    backends.flatMap((backend) => catalogue.builtIn.map(({ root }) => backend.currentImages(root))),
  )
  const harnesses = CLI_NAMES.map((name) => harnessRecipe(name, core.config())).flatMap((recipe) =>
    backends.map((backend) => backend.attachable(recipe)),
  )
  const kept = all ? [] : [...setup.sources, ...current.flat(), ...harnesses]
  const keptImages = await Promise.all(kept.map((recipe) => cache.open(recipe).catch(() => [])))

  const removed = [
    {
      what: 'old saved memory and checkpoints',
      bytes: await enforceRetention(sandboxes.registry, core.config().saved),
    },
  ]
  removed.push({ what: 'cached build steps and set-ups', bytes: await pruneShelf(sandboxes.registry, all) })
  removed.push(...(await templates.prune((digest) => sandboxes.uses(digest))))
  for (const backend of backends) removed.push(...(await backend.prune(keptImages.flat())))
  removed.push(...(await cache.prune(kept)))
  if (all) removed.push(await core.builder.forgetManifests())
  removed.push({ what: 'files of removed sessions', bytes: sessions.collectGarbage() })

  let sessionBytes = 0
  for (const sandbox of sandboxes.registry.withRole('session', 'checkpoint')) sessionBytes += await sandbox.diskBytes()
  const freedBytes = removed.reduce((sum, { bytes }) => sum + bytes, 0)
  return { removed: removed.filter(({ bytes }) => bytes >= 64 * 1024), freedBytes, sessionBytes }
}

/** Without `all`, only the steps that no template was built in go. */
async function pruneShelf(registry: Registry, all: boolean): Promise<number> {
  const current = new Set(registry.withRole('template').flatMap(({ record }) => record.stepIds ?? []))
  const isStale = ({ id, record }: Sandbox): boolean => record.template === BUILD_TEMPLATE && !current.has(id)
  const doomed = registry.withRole('cached').filter((copy) => all || isStale(copy))
  for (const copy of doomed) await registry.retire(copy)
  return doomed.reduce((sum, { record }) => sum + (record.bytes ?? 0), 0)
}
