import { createInterface } from 'node:readline'
import { Writable } from 'node:stream'
import { cancelled, HutchError } from '../protocol/errors.js'
import { decodeSaved } from '../protocol/saved-text.js'
import { paint, say, write } from './terminal.js'

const MAX_BYTES = 64 * 1024

const SEVERAL_LINES = new HutchError('invalid_argument', 'That is more than one line.', 'Pipe it in instead.')

/** A value from a prompt that does not show it, or else from stdin. It is never an argument, which others can list. */
export function readSecret(question: string): Promise<string> {
  return process.stdin.isTTY ? askHidden(question) : readPiped()
}

function askHidden(question: string): Promise<string> {
  const output = new Writable({ write: (_, __, done) => done() })
  const lines = createInterface({ input: process.stdin, output, terminal: true })
  write(process.stderr, `${paint('bold', question)} ${paint('dim', '(not shown)')} `)
  return new Promise<string>((resolve, reject) => {
    const typed: string[] = []
    // The other lines of a paste follow at once.
    const settle = (): void =>
      `${typed.slice(1).join('')}${lines.line}`.trim() ? reject(SEVERAL_LINES) : resolve(typed[0]?.trim() ?? '')
    lines.on('line', (line) => typed.push(line) === 1 && setTimeout(settle, 50))
    lines.once('close', () => typed.length === 0 && reject(cancelled()))
  }).finally(() => {
    lines.close()
    say()
  })
}

async function readPiped(): Promise<string> {
  let bytes = Buffer.alloc(0)
  for await (const chunk of process.stdin) {
    bytes = Buffer.concat([bytes, chunk])
    if (bytes.length > MAX_BYTES)
      throw new HutchError('limit_exceeded', 'The input is too long for a key.', 'Give the value alone.')
  }
  return decodeSaved(bytes).trim()
}
