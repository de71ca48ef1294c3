// A guest's text, cut to what a model should get.
import type { OutputName } from '../../protocol/command-schemas.js'
import { Excerpt } from '../../protocol/excerpt.js'
import { plain } from '../../protocol/plain-text.js'

/** Two of these stay under what the usual clients pass on to their model. */
export const MAX_TEXT_BYTES = 16 * 1024

/** A progress bar's states would otherwise run together. */
const readable = (excerpt: Excerpt): string => plain(`${excerpt}`.replace(/\r\n?/g, '\n'))

/** The head and the tail of a text, with the number of bytes that are cut between them. */
export function clip(whole: string, limit = MAX_TEXT_BYTES): { text: string; truncated: boolean } {
  const excerpt = new Excerpt(limit)
  excerpt.push(Buffer.from(whole))
  return { text: readable(excerpt), truncated: excerpt.truncated }
}

/** Both outputs of a command or a cell, each as head and tail. */
export class Printout {
  readonly #outputs = { stdout: new Excerpt(MAX_TEXT_BYTES), stderr: new Excerpt(MAX_TEXT_BYTES) }

  /** As a tool's result has it. */
  get fields(): { stdout: string; stderr: string; truncated: boolean } {
    const { stdout, stderr } = this.#outputs
    return { stdout: readable(stdout), stderr: readable(stderr), truncated: stdout.truncated || stderr.truncated }
  }

  push(name: OutputName, text: string): void {
    this.#outputs[name].push(Buffer.from(text))
  }

  /** The SDK's listeners for output that comes here, and goes to `report` as well. */
  listeners(report: (text: string) => void): Record<'onStdout' | 'onStderr', (text: string) => void> {
    const listenerFor = (name: OutputName) => (text: string) => {
      this.push(name, text)
      report(text)
    }
    return { onStdout: listenerFor('stdout'), onStderr: listenerFor('stderr') }
  }
}
