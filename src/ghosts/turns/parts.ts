import type { Body } from '../body.js'
import type { Conversations } from '../conversations.js'
import type { Identity } from '../identity.js'
import type { Messages } from '../messages.js'
import type { Schedules } from '../schedules/schedules.js'
import type { Search } from '../search.js'
import type { Surroundings } from '../surroundings.js'
import type { Mind } from './mind.js'

/** What of a ghost its turns need. */
export interface Parts {
  home: Surroundings
  ghost: Identity
  body: Body
  mind: Mind
  messages: Messages
  conversations: Conversations
  schedules: Schedules
  search: Search
}
