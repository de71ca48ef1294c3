import type { Budget } from '../protocol/budget-api.js'
import type { OnProgress } from '../protocol/events.js'
import type { BackendName } from '../protocol/sandbox-api.js'
import type { HarnessName } from '../protocol/sandbox-names.js'
import type { Service, SetUp } from '../protocol/template-api.js'
import type { CommandRules, QueuedMessage } from '../protocol/turn-api.js'
import type { Approvers } from './approvals.js'
import type { Attachment } from './attachments.js'
import type { ConnectionOptions } from './endpoint.js'
import type { HistoryOption } from './folder/history/options.js'
import type { GrantOptions } from './grant.js'
import type { ConsentAnswer, ConsentRequest } from './repository/consent.js'
import type { PtyOptions } from './sandbox/pty.js'
import type { ToolPack } from './tool-packs.js'

export interface ResumeOptions extends ConnectionOptions, Approvers, GrantOptions {
  /** `provider/model`. Default: the session's last, that of config.yaml, or that of the first provider with a key. */
  model?: string
  /** For the session and its forks together. On resume, it changes the limits that it names. */
  budget?: Budget
  /** Image builds, files left out, weaker isolation. By default steps and notices go to stderr. */
  onProgress?: OnProgress
  /** Starts of shell commands that run unasked, or never. They add to those of config.yaml and of the folder. */
  commandRules?: Partial<CommandRules> & { /** False lets none of those allow anything. */ inherit?: boolean }
  /** Tools for the model that run in this process. */
  toolPacks?: ToolPack[]
  /** Cancels the opening. */
  signal?: AbortSignal
}

export interface OpenOptions extends ResumeOptions {
  /** The folder to copy in. Default: the current one. */
  dir?: string
  /** Default: `session.harness` of config.yaml, else `builtin`. */
  harness?: HarnessName | undefined
  /** Whether your own instructions and skills for that harness are copied in. Default: `session.personal` of config.yaml. */
  personal?: boolean | undefined
  backend?: BackendName
  /** Patterns, as in .gitignore, of files to copy although they are ignored or look like secrets. */
  include?: string[]
  /** How much git history the sandbox gets: false, a number of commits, or limits. Default: 200 commits and 32 MiB. */
  history?: HistoryOption | undefined
  /** Whether the model's commands may use sudo in the sandbox. Default: `session.sudo` of config.yaml, else no. */
  sudo?: boolean
  /** This and the six after it override what the folder's `.hutch` says. Default: `base`. */
  template?: string | undefined
  cpus?: number | undefined
  memoryMiB?: number | undefined
  diskMiB?: number | undefined
  envs?: Record<string, string>
  /** A command that runs in the copy before the first turn. With a `cacheKey`, a later session has its result at once. */
  setup?: SetUp | undefined
  /** Programs that run whenever the session does, by name. */
  services?: Record<string, Service | string>
  /** False leaves the folder's `.hutch` unread. */
  repositoryConfig?: boolean
  /** Asked if that wants hosts or secrets that it has no consent for. Without this, the session goes without them. */
  consent?(request: ConsentRequest): ConsentAnswer | Promise<ConsentAnswer>
}

export interface TurnOptions {
  /** Ends the turn, the provider's request and any running command. The events then end with `done`, as ever. */
  signal?: AbortSignal
  /** How many times the model may be asked. Default: 100. */
  maxSteps?: number
  /** Default: one hour. */
  timeoutMs?: number
  /** How long it may show no sign of life, while it waits for no approval. Default: 15 minutes. */
  idleTimeoutMs?: number
  /** Changes the session's model, from this turn on. */
  model?: string | undefined
  /** The model is shown an image, and finds any file in the sandbox. */
  attachments?: Attachment[]
}

export type AttachOptions = Pick<PtyOptions, 'cols' | 'rows' | 'onData'> & Pick<TurnOptions, 'signal' | 'model'>

export interface SendOptions {
  /** Default: it steers if a turn is running and the harness can. `steer` is an error where it cannot. */
  mode?: 'steer' | 'queue' | undefined
}

export interface QueueOptions extends Omit<TurnOptions, 'attachments'> {
  /** Called as each message begins its turn. */
  onMessage?(message: QueuedMessage): void
}
