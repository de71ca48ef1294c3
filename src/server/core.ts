import { join } from 'node:path'
import { VmBackend } from '../backends/vm/index.js'
import { Sandboxes } from '../sandboxes/sandboxes.js'
import { Sessions } from '../sessions/sessions.js'
import { type Config, readConfig } from '../store/config.js'
import { Database } from '../store/database.js'
import { ImageCache } from '../templates/image-cache.js'
import { runtimeRecipe } from '../templates/runtime.js'
import { Templates } from '../templates/templates.js'
import { Setup } from './setup.js'

/** All that a daemon owns. */
export interface Core {
  db: Database
  cache: ImageCache
  /** Read afresh each time, so that an edit needs no restart. */
  config(): Config
  setup: Setup
  sandboxes: Sandboxes
  sessions: Sessions
}

export function createCore(paths: { home: string; cache: string; agent: string }): Core {
  const config = (): Config => readConfig(join(paths.home, 'config.yaml'))
  const db = new Database(join(paths.home, 'hutch.db'))
  const cache = new ImageCache(paths.cache)
  const runtime = runtimeRecipe(cache, paths.agent)
  const vm = new VmBackend(cache, runtime, () => config().vm)
  const sandboxes = new Sandboxes({
    db,
    folder: join(paths.home, 'sandboxes'),
    templates: new Templates(join(paths.home, 'templates'), cache),
    backends: { vm },
    resources: () => config().sandbox,
  })
  const setup = new Setup(cache, runtime, vm, config)
  return { db, cache, config, setup, sandboxes, sessions: new Sessions(db, sandboxes, config) }
}
