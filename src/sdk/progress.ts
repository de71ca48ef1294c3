import type { OnProgress } from '../protocol/events.js'
import { onceEach } from '../protocol/once-each.js'
import { plain } from '../protocol/plain-text.js'

const write: OnProgress = ({ text }) => process.stderr.write(`hutch: ${plain(text)}\n`)
const writeOnce = onceEach(write)

/** What the SDK does with progress unless it is told otherwise. A program that makes many sandboxes hears each notice once. */
export const toStderr: OnProgress = (progress) =>
  progress.level !== 'detail' && (progress.level === 'notice' ? writeOnce : write)(progress)
