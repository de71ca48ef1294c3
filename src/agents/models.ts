import { describeProviders } from '../broker/profiles.js'
import type { Ghost } from '../ghosts/ghost.js'
import { HutchError } from '../protocol/errors.js'
import { inline } from '../protocol/plain-text.js'
import type { Viewer } from '../store/feed.js'
import { type Definition, type Definitions, plainAgent } from './definitions.js'
import { engineOf } from './engine.js'
import type { Model } from './shapes/agents.js'
import type { EnvironmentRequest } from './shapes/environment.js'
import { secondsOf } from './shapes/fields.js'
import type { Surroundings } from './surroundings.js'

export interface Agent {
  agent: Definition
  environment: EnvironmentRequest | null
}

const modelOf = (id: string, owner: string, createdAt = 0): Model => ({
  id,
  object: 'model',
  created: secondsOf(createdAt),
  owned_by: owner,
})

/** All that a caller can name as the model of a response. A ghost's key has its ghost, and nothing else. */
export class Models {
  constructor(
    private readonly home: Surroundings,
    private readonly definitions: Definitions,
  ) {}

  /** Of a provider's models only the usual ones are known, though any may be named. */
  list(viewer: Viewer): Model[] {
    const ghosts = this.home.ghosts
      .list(viewer)
      .map(({ identity }) => modelOf(identity.name, 'ghost', Date.parse(identity.record.createdAt)))
    if (viewer.ghostId) return ghosts
    const agents = this.definitions.ids(viewer.project).map(({ id, createdAt }) => modelOf(id, 'agent', createdAt))
    const config = this.home.config()
    const usual = describeProviders(config).flatMap(({ name, credential, keyVariables, defaultModel }) => {
      const isUsable = credential || keyVariables.length === 0
      const names = [config.model, defaultModel && `${name}/${defaultModel}`]
      return names.flatMap((id) => (isUsable && id?.startsWith(`${name}/`) ? id : []))
    })
    return [...ghosts, ...agents, ...[...new Set(usual)].map((id) => modelOf(id, 'provider'))]
  }

  describe(name: string, viewer: Viewer): Model {
    const listed = this.list(viewer).find(({ id }) => id === name)
    if (listed) return listed
    if (viewer.ghostId || !name.includes('/')) throw unknown(name)
    engineOf(name, this.home.config())
    return modelOf(name, 'provider')
  }

  find(given: string, viewer: Viewer): Ghost | Agent {
    const name = given.trim()
    const ghost = this.home.ghosts.list(viewer).find(({ identity }) => identity.name === name.toLowerCase())
    const saved = this.definitions.ids(viewer.project).some(({ id }) => id === name)
    // An agent first, or a ghost of any project could take the name of the owner's.
    if (saved && !viewer.ghostId) {
      const agent = this.definitions.find(name, viewer.project)
      return { agent, environment: agent.environment }
    }
    if (ghost) return ghost
    if (viewer.ghostId || !name.includes('/')) throw unknown(name)
    return { agent: plainAgent(name), environment: null }
  }
}

const unknown = (name: string): HutchError =>
  new HutchError(
    'not_found',
    `There is no model "${inline(name)}".`,
    `Give provider/model, a saved agent's id or a ghost's name. GET /v1/models lists those that this key reaches. A ghost of the owner's needs a key from "hutch keys create --ghost NAME".`,
  )
