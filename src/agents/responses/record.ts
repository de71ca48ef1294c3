import type { Metadata } from '../shapes/fields.js'

export type Place = { hostedId: string; turnId: string } | { ghostId: string; messageId: string }

/** What was asked for. The answer is in the log of its session. */
export interface ResponseRecord {
  id: string
  project: string
  place: Place
  model: string
  instructions: string | null
  previousId: string | null
  metadata: Metadata
  /** It goes on without its caller. */
  isBackground: boolean
  /** If not, it is deleted once its caller has it. */
  isStored: boolean
  createdAt: number
  endedAt: number | null
}
