import { once } from 'node:events'
import { constants } from 'node:os'
import { Session } from '../../sdk/session.js'
import { PROGRAM, say, showProgress, write } from '../terminal.js'
import { Chat } from './chat.js'
import { COMMANDS } from './commands/index.js'
import { suggest } from './input/completion.js'
import { Keymap } from './keymap.js'
import { type ChatFlags, firstSession } from './opener.js'
import { Outbox } from './outbox.js'
import { Screen } from './terminal/screen.js'
import type { Display } from './view/display.js'

const SIGNALS = ['SIGTERM', 'SIGHUP', 'SIGINT', 'SIGQUIT'] as const

/** Runs the terminal UI until the user leaves it. */
export async function startChat(flags: ChatFlags): Promise<void> {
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
  const chat: Chat = new Chat(flags, {
    screen,
    redraw: () => display?.drawSoon(),
    suggest: (before) => suggest(before, completions, chat.session.dir),
    quit,
    ending: ending.signal,
  })
  const completions = COMMANDS.map((one) => ({
    ...one,
    complete: (typed: string) => one.complete?.(typed, chat) ?? [],
  }))
  const outbox = new Outbox(chat)
  const keymap = new Keymap(chat, outbox)

  const { open, isNew } = await firstSession(flags)
  showProgress({ level: 'detail', text: 'Starting the sandbox' })
  // The daemon is started first, so that it does not inherit what `loadView` sets.
  await Session.harnesses()
  const [view] = await Promise.all([loadView(), chat.open(open, { isNew, model: flags.model })])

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
  if (await chat.conversation.close()) sayNextSteps(chat.session.id)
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

function sayNextSteps(id: string): void {
  say(`Review  ${PROGRAM} diff ${id}`)
  say(`Apply   ${PROGRAM} apply ${id}`)
  say(`Go on   ${PROGRAM} --resume ${id}`)
}
