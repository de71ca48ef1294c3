import type { OnProgress } from '../protocol/events.js'
import { onceEach } from '../protocol/once-each.js'
import { plain } from '../protocol/plain-text.js'

const writeOnce = onceEach(({ text }) => process.stderr.write(`hutch: ${plain(text)}\n`))

/** What the SDK does with progress unless it is told otherwise. A program that makes many sandboxes hears each line once. */
export const toStderr: OnProgress = (progress) => progress.level !== 'detail' && writeOnce(progress)
