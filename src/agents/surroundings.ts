import type { Broker } from '../broker/broker.js'
import type { Catalogue } from '../builds/catalogue.js'
import type { Ghosts } from '../ghosts/ghosts.js'
import type { Capacity } from '../sandboxes/capacity.js'
import type { Tenant } from '../sandboxes/factory.js'
import type { Sessions } from '../sessions/sessions.js'
import type { Config } from '../store/config.js'
import type { Database } from '../store/database.js'
import type { Projects } from '../store/projects.js'

/** What the Agents API is built on. */
export interface Surroundings {
  db: Database
  config(): Config
  broker: Broker
  projects: Projects
  capacity: Capacity
  catalogue: Catalogue
  sessions: Sessions
  ghosts: Ghosts
  /** For a failure that no caller is waiting to hear of. */
  onError(error: unknown): void
}

/** The terms of a caller, and nothing else of it, to be stored for work that outlasts its request. */
export const tenantOf = ({ project, allowsWeakIsolation, reachesPrivateHosts }: Tenant): Tenant => ({
  project,
  allowsWeakIsolation,
  reachesPrivateHosts,
})
