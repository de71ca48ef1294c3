import { mkdirSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { onAbort } from '../../protocol/deadline.js'
import type { Progress } from '../../protocol/events.js'
import { homeFolder } from '../../protocol/home.js'
import { inline, plain } from '../../protocol/plain-text.js'
import { lacksKey, listModels, type Models } from '../../sdk/models.js'
import { Session } from '../../sdk/session.js'
import { showProgress } from '../terminal.js'
import { Conversation } from './conversation.js'
import { approversFor } from './dialogs/approvals.js'
import { Dialogs } from './dialogs/dialogs.js'
import type { Suggestion } from './input/completion.js'
import { Composer } from './input/composer.js'
import { History } from './input/history.js'
import type { ChatFlags, Opening } from './opener.js'
import { Tasks } from './tasks.js'
import type { Screen } from './terminal/screen.js'
import { Note } from './transcript/messages.js'
import type { Transcript } from './transcript/transcript.js'

export interface Surroundings {
  screen: Screen
  redraw(): void
  suggest(before: string): Suggestion[]
  quit(): void
  /** Aborts when the chat is over, whatever is going on. */
  ending: AbortSignal
}

interface Arrival {
  isNew: boolean
  model?: string | undefined
}

/** All that is on the screen, and the one session that is open behind it. */
export class Chat {
  readonly dialogs: Dialogs
  readonly tasks: Tasks
  readonly composer: Composer
  /** Files of this machine, for the next turn. */
  attachments: string[] = []
  /** It lasts until the next key. */
  hint: string | undefined
  models: Models = { providers: [], usual: undefined }
  /** The folder of the session that the command line opened. */
  firstDir: string | undefined
  #conversation: Conversation | undefined
  #notices: string[] = []

  constructor(
    readonly flags: ChatFlags,
    readonly around: Surroundings,
  ) {
    this.dialogs = new Dialogs(around.redraw, around.ending)
    this.tasks = new Tasks(around.redraw)
    this.composer = new Composer(around.suggest)
  }

  get conversation(): Conversation {
    if (!this.#conversation) throw new Error('No session has been opened yet.')
    return this.#conversation
  }

  get session(): Session {
    return this.conversation.session
  }

  get transcript(): Transcript {
    return this.conversation.transcript
  }

  /** Gives the terminal back while `work` prints on it, asks on it or runs a program. Ctrl-C aborts the signal. */
  async onPlainTerminal<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const { screen, ending } = this.around
    const wasActive = screen.active
    const interrupt = new AbortController()
    const abort = (): void => interrupt.abort()
    process.on('SIGINT', abort)
    using _ = onAbort(ending, abort)
    screen.leave()
    try {
      return await work(interrupt.signal)
    } finally {
      process.off('SIGINT', abort)
      this.dialogs.disarm()
      if (wasActive && !ending.aborted) screen.enter()
    }
  }

  /** If it fails, the session that was open stays so. */
  async open(opening: Opening, arrival: Arrival): Promise<void> {
    const { approve = 'ask', allowCommand, denyCommand } = this.flags
    const commandRules = { allow: allowCommand, deny: denyCommand, inherit: approve !== 'none' }
    const approvers = approversFor(approve, this.dialogs, () => this.conversation.cancel())
    const onProgress = (progress: Progress): void => this.#progress(progress)
    this.#notices = []
    const session = await this.onPlainTerminal((signal) => opening({ ...approvers, commandRules, onProgress, signal }))
    await this.adopt(session, arrival)
  }

  async adopt(session: Session, { isNew, model }: Arrival): Promise<void> {
    const previous = this.#conversation
    const { tasks, around } = this
    try {
      this.models = await listModels(session.harness)
      const options = { model, fallbackModel: this.models.usual, isNew, tasks, redraw: around.redraw }
      const [next, turns] = await Promise.all([Conversation.of(session, options), isNew ? [] : session.history()])
      this.#conversation = next
      this.firstDir ??= session.dir
      this.greet()
      next.transcript.replay(turns)
    } catch (error) {
      await session.close()
      if (isNew) await Session.remove(session.id).catch(() => {})
      throw error
    }
    for (const text of this.#notices.splice(0)) this.transcript.warn(text)
    const home = homeFolder(process.env)
    mkdirSync(home, { recursive: true, mode: 0o700 })
    this.composer.history = new History(join(home, 'history.jsonl'), session.dir)

    const wasKept = previous && (await tasks.finish('Closing the last session', () => previous.close()))
    if (wasKept && previous.session.id !== session.id)
      this.transcript.say(`The session that you left is kept: /resume ${previous.session.id}`)
  }

  greet(): void {
    const { id, dir } = this.session
    const folder = dir.startsWith(`${homedir()}/`) ? `~${dir.slice(homedir().length)}` : dir
    const { approve = 'ask' } = this.flags
    const banner = new Note(
      ['◆ ', 'magenta'],
      [
        [['Hutch', 'bold'], ['  '], [inline(folder)], [`  ${id}`, 'dim']],
        [['The agent works on a copy. /diff shows its changes, and /apply takes them.', 'dim']],
      ],
    )
    this.transcript.add(banner)
    if (approve !== 'ask') this.transcript.warn(`Commands are ${approve === 'all' ? 'run' : 'denied'} without asking.`)
    const { model } = this.conversation.status
    const provider = this.models.providers.find(({ name }) => model?.startsWith(`${name}/`))
    if (!model || (provider && lacksKey(provider)))
      this.transcript.warn(`There is no key for ${provider?.name ?? 'any provider'} yet. /provider sets one up.`)
  }

  #progress(progress: Progress): void {
    const { level, text } = progress
    const task = this.tasks.latest
    if (!this.around.screen.active) {
      showProgress(progress)
      // The chat is about to cover it.
      if (level === 'notice') this.#notices.push(text)
    } else if (level === 'notice') this.transcript.warn(text)
    else if (level === 'step' && task) task.label = plain(text)
    this.around.redraw()
  }
}
