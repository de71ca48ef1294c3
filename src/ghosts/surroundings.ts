import type { Catalogue } from '../builds/catalogue.js'
import type { Surroundings as OfSessions } from '../sessions/session.js'
import type { Sessions } from '../sessions/sessions.js'
import type { Config } from '../store/config.js'
import type { Approvals } from './approvals.js'
import type { Post } from './post.js'
import type { Room } from './room.js'

/** What all the ghosts of a home share. */
export interface Surroundings extends OfSessions {
  folder: string
  config(): Config
  now(): number
  sessions: Sessions
  catalogue: Catalogue
  room: Room
  post: Post
  approvals: Approvals
}
