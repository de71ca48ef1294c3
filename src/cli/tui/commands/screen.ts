// The commands that are about the terminal UI itself.
import { pager } from '../dialogs/pager.js'
import type { Completable } from '../input/completion.js'
import { indent, type Line } from '../text/line.js'
import { wrap } from '../text/wrap.js'
import type { SlashCommand } from './command.js'

export type KeyHelp = [keys: string, meaning: string]

const KEYS: KeyHelp[] = [
  ['Enter', 'Send. During a turn, steer it or join the queue'],
  ['Tab', 'Complete. During a turn, join the queue'],
  ['Ctrl-J, \\ Enter', 'New line; so do Alt-Enter and Shift-Enter'],
  ['Esc', 'Cancel the turn, or drop the attachments'],
  ['Up, Down, Ctrl-R', 'History. Up first takes back a queued message'],
  ['Ctrl-O, a click', 'Unfold all tool calls and thinking, or one'],
  ['PgUp, PgDn, the wheel', 'Scroll. Ctrl-Home and Ctrl-End go to the ends'],
  ['Ctrl-C', 'Cancel, or clear the input; twice, leave'],
  ['Ctrl-D, Ctrl-Z, Ctrl-L', 'Leave, suspend, draw again'],
]
const COLUMN = 25

/** `listed` is asked late, since this command is on that list. */
export const help = (listed: () => Omit<Completable, 'complete'>[], ownKeys: KeyHelp[]): SlashCommand => ({
  name: 'help',
  summary: 'Show the commands and keys',
  run({ dialogs }) {
    const commands = listed().map(({ name, usage = '', summary }) => [`/${name} ${usage}`, summary])
    const pairs = [...commands, [], ...KEYS, ...ownKeys]
    const rowsOf = (index: number, width: number): Line[] => {
      const [name = '', meaning = ''] = pairs[index] ?? []
      if (width < 2 * COLUMN) return wrap([[`${name} `, 'cyan'], [meaning]], width)
      return indent(wrap([[meaning]], width - COLUMN), [name.padEnd(COLUMN), 'cyan'])
    }
    return dialogs.open(pager({ title: 'Commands and keys', count: pairs.length, rowsOf }))
  },
})

export const copy: SlashCommand = {
  name: 'copy',
  summary: 'Copy the last reply to the clipboard',
  run({ transcript, around }) {
    const text = transcript.lastReply
    if (text) around.screen.copy(text)
    transcript.say(text ? 'The terminal was asked to copy the last reply.' : 'There is no reply yet.')
  },
}

export const mouse: SlashCommand = {
  name: 'mouse',
  summary: 'Use the mouse to select text, or to scroll again',
  run: ({ transcript, around }) =>
    transcript.say(around.screen.toggleMouse() ? 'The mouse scrolls and unfolds.' : 'The mouse selects text.'),
}

export const exit = (summary: string): SlashCommand => ({
  name: 'exit',
  alias: 'quit',
  summary,
  run: ({ around }) => around.quit(),
})
