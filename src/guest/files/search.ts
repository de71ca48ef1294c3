import { statSync } from 'node:fs'
import { timeoutError } from '../../protocol/deadline.js'
import { HutchError } from '../../protocol/errors.js'
import type { SearchRequest, SearchResult } from '../../protocol/file-schemas.js'
import { absolute } from '../defaults.js'
import { runtimeProgram } from '../processes/programs.js'
import { collectOutput } from '../processes/run.js'
import { asUser } from '../users.js'

const TIMEOUT_MS = 120_000
const MAX_BYTES = 4 * 1024 * 1024
const MAX_COLUMNS = 500

/** A path may hold a newline, but only a NUL ends it. Before it may stand notes on files that turned out to be binary. */
const MATCH = /(?:[^\0]* byte around offset \d+\)\n)?([^\0]+)\0(\d+):([^\n]*?)\r?\n/gy

/** Finds lines with the runtime's ripgrep. Only `.git` and binary files are passed over. */
export async function search(request: SearchRequest, signal: AbortSignal): Promise<SearchResult> {
  const { pattern, glob, user, limit } = request
  const root = absolute(request.path)
  const cwd = asUser(user, () => statSync(root)).isDirectory() ? root : '/'
  const args = [
    ...['--no-config', '--no-messages', '--hidden', '--no-ignore', '--sort=path', '--null', '--with-filename'],
    ...['--line-number', '--crlf', `--max-columns=${MAX_COLUMNS}`, '--max-columns-preview', `--max-count=${limit + 1}`],
    ...(glob ? [`--glob=${glob}`] : []),
    ...(request.ignoreCase ? ['--ignore-case'] : []),
    ...(request.literal ? ['--fixed-strings'] : []),
    ...['--glob=!.git', `--regexp=${pattern}`, '--', root],
  ]
  const options = { user, cwd, signal, timeoutMs: TIMEOUT_MS, maxBytes: MAX_BYTES }
  const { stdout, stderr, exit } = await collectOutput(runtimeProgram('rg', args), options)
  if (exit?.timedOut) throw timeoutError('The search', TIMEOUT_MS, 'Name a narrower path.')
  if (stderr)
    throw new HutchError('invalid_argument', stderr.replace(/\s+/g, ' ').trim(), 'Correct the pattern or glob.')

  const matches: SearchResult['matches'] = []
  for (const [, path = '', line, text = ''] of stdout.matchAll(MATCH)) {
    if (matches.length === limit) return { matches, truncated: true }
    matches.push({ path, line: Number(line), text: text.slice(0, 4096) })
  }
  return { matches, truncated: !exit }
}
