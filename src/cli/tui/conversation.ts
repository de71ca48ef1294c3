import type { HutchError } from '../../protocol/errors.js'
import type { HarnessName } from '../../protocol/sandbox-names.js'
import type { SendOptions } from '../../sdk/session-options.js'
import type { Line } from './text/line.js'
import type { Transcript } from './transcript/transcript.js'

export const INVITATION = 'Say what to do, or type / for commands'

export interface Waiting {
  id: string
  text: string
  /** Who sent it, unless the user did so here. */
  origin?: string | undefined
}

/** What the screen and the keys need of whoever is talked to: a session or a ghost. */
export interface Conversation {
  readonly transcript: Transcript
  readonly harness: HarnessName
  /** That of the next turn. */
  readonly nextModel: string | undefined
  /** Where `@` looks for paths, if that is on this machine. */
  readonly dir: string | undefined
  readonly isRunning: boolean
  /** Sent to the running turn, and not yet given to the model. */
  readonly steering: string[]
  readonly queued: Waiting[]
  /** What an empty input says between turns. */
  readonly placeholder: string
  statusRows(width: number): Line[]
  /** `onRefused` is called if the turn cannot even begin. */
  turn(prompt: string, attachments: string[], onRefused: () => void): void | Promise<void>
  /** During a turn. */
  send(text: string, options: SendOptions): Promise<void>
  unqueue(message: Waiting): Promise<void>
  /** Enter in an empty input. */
  proceed(): void | Promise<void>
  useModel(model: string): void | Promise<void>
  /** Gives an error the hint that fits here. */
  explain(thrown: unknown): HutchError
}
