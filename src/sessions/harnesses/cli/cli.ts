// A harness that is someone else's program. Each has one file here, which says how it is started and spoken to.
import type { Image } from '../../../broker/conversation.js'
import type { Api, Target } from '../../../broker/profiles.js'
import { MCP_PATH } from '../../../broker/relay/relay.js'
import { ARTIFACTS, HARNESS, RELAY_PORT, WORKSPACE } from '../../../protocol/workspace.js'
import { HARNESS_FILES } from '../../../templates/harnesses.js'
import type { Stage } from './stage.js'
import type { Wire } from './wire.js'

export const ENTRY = `${HARNESS}/${HARNESS_FILES.entry}`
export const RELAY_URL = `http://127.0.0.1:${RELAY_PORT}`
export const MCP_URL = RELAY_URL + MCP_PATH
export const PLACEHOLDER_KEY = 'hutch-placeholder'

/** A call to one of the host's tools may wait for its owner. */
export const TOOL_SECONDS = 86_400

export const BRIEFING = `You run in a sandbox. ${WORKSPACE} is a copy of the owner's project, whose changes they review as a diff. Its network reaches only what the owner allows. Files that you put in ${ARTIFACTS} are handed to the owner when your turn ends: use it for results that are not changes to the project.`

/** All that is fixed when its process starts. It is started again if any of this changes. */
export interface Launch extends Pick<Target, 'api' | 'modelId' | 'thinking' | 'maxOutputTokens' | 'contextTokens'> {
  /** Whether the relay has tools to offer, and a hash of those. */
  tools: string | undefined
  /** Whether the relay adds a steward's briefing to its requests. */
  isBriefed: boolean
}

export interface Start {
  argv: string[]
  envs: Record<string, string>
  /** Written first, by their paths. */
  files: Record<string, string>
}

export interface Cli {
  title: string
  apis: readonly Api[]
  /** The folder under which it keeps a conversation, as a file of JSON lines. */
  journals: string
  /** `journal` is the file of the conversation to go on with. With `isScreen`, it is started for a terminal. */
  start(launch: Launch, how: { journal: string | undefined; isScreen: boolean }): Start
  connect(wire: Wire, launch: Launch, journal: string | undefined, signal: AbortSignal): Promise<Conversation>
}

/** With one process. A turn resolves when that has ended it well, and throws if it says that it failed. */
export interface Conversation {
  prompt(text: string, images: Image[], stage: Stage): Promise<void>
  compact(stage: Stage): Promise<void>
  /** For the running turn. `onTaken` is called if the model is going to get it. */
  steer(text: string, onTaken: () => void): void
  /** Ends a turn that was given up on, with its commands. If it throws, the process is killed. */
  interrupt(signal: AbortSignal): Promise<void>
}

export const idIn = (journal: string): string => /([\da-f-]{36})\.jsonl$/.exec(journal)?.[1] ?? ''
