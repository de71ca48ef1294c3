import type { OnProgress } from '../protocol/events.js'
import { plain } from '../protocol/plain-text.js'

const told = new Set<string>()

/** What the SDK does with progress unless it is told otherwise. A program that makes many sandboxes hears each line once. */
export const toStderr: OnProgress = ({ level, text }) => {
  if (level === 'detail' || told.has(text)) return
  told.add(text)
  process.stderr.write(`hutch: ${plain(text)}\n`)
}
