// Shares the screen's rows out. A dialog is served first, and the conversation gets what is left.
import { basename } from 'node:path'
import { spanOf } from '../../format.js'
import type { Chat } from '../chat.js'
import type { Panel, Room } from '../dialogs/dialog.js'
import type { Point, Size } from '../terminal/screen.js'
import { indent, type Line } from '../text/line.js'
import { clip } from '../text/wrap.js'
import { menuRows } from './menu.js'

export interface Frame {
  size: Size
  colour: boolean
  /** The conversation, and what is going on, down to the panel. */
  above: Line[]
  panel: Panel
  below: Line[]
  cursor: Point | undefined
}

/** A panel's border and padding. */
const INSET = { x: 2, y: 1 }
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏'
export const SPINNER_MS = 120
const MAX_WAITING = 3

export function frameOf(chat: Chat, size: Size, colour: boolean): Frame {
  const { columns, rows } = size
  const { composer, transcript } = chat
  const status = chat.conversation.statusRows(columns - 2).slice(0, rows >> 2)
  const room = { width: Math.max(2, columns - 2 * INSET.x), height: Math.max(1, rows - status.length - 2 * INSET.y) }
  const dialog = chat.dialogs.view(room)
  const wanted = dialog ?? inputPanel(chat, room)
  const panel = { ...wanted, rows: wanted.rows.slice(0, room.height) }

  let free = room.height - panel.rows.length
  const take = (lines: Line[]): Line[] => {
    const taken = lines.slice(0, free)
    free -= taken.length
    return taken
  }
  const menu = dialog ? [] : take(menuRows(composer.suggestions, composer.selected, columns - 2, Math.min(8, free)))
  const pane = chat.pane?.(columns)
  const width = columns - (pane?.width ?? 0)
  const news = dialog ? [] : take(newsOf(chat).map((line) => clip(line, width)))
  const past = transcript.rows({ width: width - 1, colour }, free)
  if (!transcript.viewport.atEnd && free > 1)
    past[free - 1] = clip([['↓ More below (PgDn, Ctrl-End)', 'yellow']], width)
  const main = [...Array.from({ length: free }, (_, y) => past[y] ?? []), ...news]
  const above = pane?.rows(main.length).map((row, y) => [...row, ...(main[y] ?? [])]) ?? main
  const cursor = panel.cursor && { x: panel.cursor.x + INSET.x, y: panel.cursor.y + INSET.y + above.length }
  return { size, colour, above, panel, below: indent([...menu, ...status], [' ']), cursor }
}

function inputPanel({ composer, conversation }: Chat, { width, height }: Room): Panel {
  const { rows, cursor } = composer.editor.view(width - 2)
  const most = Math.max(1, height >> 1)
  const first = Math.max(0, Math.min(cursor.y - (most >> 1), rows.length - most))
  const idle = conversation.placeholder
  const lines: Line[] = composer.isEmpty
    ? [clip([[conversation.isRunning ? 'Enter sends to the running turn, Tab queues' : idle, 'dim']], width - 2)]
    : rows.slice(first, first + most).map((text) => [[text]])
  const marked = indent(lines, first > 0 ? ['↑ ', 'dim'] : ['❯ ', 'cyan'])
  if (first + most < rows.length && most > 1) marked[most - 1] = [['↓ ', 'dim'], ...(lines.at(-1) ?? [])]
  return { border: 'dim', rows: marked, cursor: { x: cursor.x + 2, y: cursor.y - first } }
}

function newsOf({ tasks, dialogs, conversation, attachments, alerts, hint }: Chat): Line[] {
  const lines: Line[] = []
  const task = tasks.latest
  if (dialogs.isWaiting) lines.push([['! A question waits until you stop typing.', 'yellow']])
  else if (task) {
    const elapsed = Date.now() - task.startedAt
    const glyph = SPINNER.charAt(Math.floor(elapsed / SPINNER_MS) % SPINNER.length)
    const aside = ` (${spanOf(Math.floor(elapsed / 1000))}${task.canCancel ? ' · Esc cancels' : ''})`
    lines.push([[`${glyph} `, 'cyan'], [task.label], [aside, 'dim']])
  }
  const waiting = [
    ...conversation.steering.map((text) => `Steering: ${text}`),
    ...conversation.queued.map(({ text, origin }) => `Queued: ${origin ? `(${origin}) ` : ''}${text}`),
  ]
  for (const text of waiting.slice(0, MAX_WAITING)) lines.push([[`  ↳ ${text}`, 'dim']])
  if (waiting.length > MAX_WAITING) lines.push([[`    and ${waiting.length - MAX_WAITING} more`, 'dim']])
  if (attachments.length > 0) lines.push([[`  + ${attachments.map((path) => basename(path)).join(', ')}`, 'cyan']])
  for (const alert of alerts) lines.push([[`! ${alert}`, 'yellow']])
  if (hint) lines.push([[`  ${hint}`, 'yellow']])
  return lines
}
