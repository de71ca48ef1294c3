import { once } from 'node:events'
import { constants } from 'node:os'
import { write } from '../terminal.js'
import type { Chat, Surroundings } from './chat.js'
import type { SlashCommand } from './commands/command.js'
import { suggest } from './input/completion.js'
import { Keymap } from './keymap.js'
import { Outbox } from './outbox.js'
import { Screen } from './terminal/screen.js'
import type { Display } from './view/display.js'

const SIGNALS = ['SIGTERM', 'SIGHUP', 'SIGINT', 'SIGQUIT'] as const

export interface ChatKind<Own extends Chat> {
  commands: SlashCommand<Own>[]
  make(around: Surroundings): Own
  /** Gets it ready to be shown. The daemon must be running by now, or it would inherit what `loadView` sets. */
  open(chat: Own): Promise<void>
}

/** Runs the terminal UI until the user leaves it, and returns the chat as it was left. */
export async function runChat<Own extends Chat>({ commands, make, open }: ChatKind<Own>): Promise<Own> {
  const ending = new AbortController()
  const left = once(ending.signal, 'abort')
  const quit = (): void => ending.abort()
  let display: Display | undefined
  const screen = new Screen(process.stdin, process.stdout, {
    onKey(key) {
      keymap.press(key)
      display?.drawNow()
    },
    onStale: () => display?.drawNow(),
  })
  const chat: Own = make({
    screen,
    redraw: () => display?.drawSoon(),
    suggest: (before) => suggest(before, completions, chat.conversation.dir),
    quit,
    ending: ending.signal,
  })
  const completions = commands.map((one) => ({
    ...one,
    complete: (typed: string) => one.complete?.(typed, chat) ?? [],
  }))
  const outbox = new Outbox(chat, commands)
  const keymap = new Keymap(chat, outbox)

  const [view] = await Promise.all([loadView(), open(chat)])

  // The line of progress gives way.
  write(process.stderr, '')
  const stopListening = onEnding(screen, quit)
  display = new view.Display(chat, screen)
  screen.enter()
  await left
  screen.leave()
  display[Symbol.dispose]()
  chat.tasks.cancelAll()
  // An apply that has begun is finished. After it, a second signal ends the process at once.
  await outbox.drained
  stopListening()
  return chat
}

/** React chooses its build as it loads. */
async function loadView(): Promise<typeof import('./view/display.js')> {
  const { NODE_ENV } = process.env
  process.env.NODE_ENV = 'production'
  try {
    return await import('./view/display.js')
  } finally {
    if (NODE_ENV === undefined) delete process.env.NODE_ENV
    else process.env.NODE_ENV = NODE_ENV
  }
}

/** A signal, or the loss of the terminal, ends the chat as Ctrl-D does. */
function onEnding(screen: Screen, quit: () => void): () => void {
  const listener = (signal: (typeof SIGNALS)[number]): void => {
    // On the plain terminal, Ctrl-C belongs to whatever runs there.
    if (signal === 'SIGINT' && !screen.active) return
    process.exitCode = 128 + constants.signals[signal]
    quit()
  }
  for (const signal of SIGNALS) process.on(signal, listener)
  // Writing to a terminal that has gone fails, and the session must still be put away.
  for (const stream of [process.stdin, process.stdout, process.stderr])
    stream.removeAllListeners('error').on('error', quit)
  process.stdin.on('end', quit)
  return () => {
    for (const signal of SIGNALS) process.off(signal, listener)
  }
}
