import * as z from 'zod'
import { guestPathSchema } from '../../../protocol/schemas.js'
import { ripgrep } from './ripgrep.js'
import { defineTool, success } from './tool.js'

const MAX_MATCHES = 200

export const search = defineTool({
  name: 'search',
  description: `Searches the text of files with ripgrep, leaving out what .gitignore covers. Shows ${MAX_MATCHES} lines at most, as path:line:text.`,
  input: z.object({
    pattern: z.string().min(1).max(4096).describe('A regular expression.'),
    path: guestPathSchema.or(z.literal('')).nullish().describe('A file or folder. Default: the project.'),
    glob: z.string().max(256).nullish().describe('Only files that match, such as "*.py".'),
    ignore_case: z.boolean().nullish(),
  }),
  writes: false,
  async run({ pattern, ignore_case, ...scope }, { signal }) {
    const args = ['--line-number', '--with-filename', '--crlf', '--max-columns=300', '--max-columns-preview']
    if (ignore_case) args.push('--ignore-case')
    const { lines, complete } = await ripgrep([...args, `--regexp=${pattern}`], scope, signal)
    if (lines.length === 0) return success('No matches.')
    const shown = lines.slice(0, MAX_MATCHES).map((line) => line.replace(/\r$/, ''))
    const more = lines.length - shown.length
    if (more > 0) shown.push(`[… ${complete ? '' : 'over '}${more} more matches not shown; narrow the search …]`)
    return success(shown.join('\n'))
  },
})
