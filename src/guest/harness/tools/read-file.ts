import * as z from 'zod'
import { guestPathSchema } from '../../../protocol/schemas.js'
import { readWhole } from '../../files/contents.js'
import { decodeText, MAX_TEXT_BYTES } from '../text.js'
import { defineTool, success, ToolError } from './tool.js'

const MAX_LINES = 2000
const MAX_LINE_CHARACTERS = 2000
const MAX_CHARACTERS = 60_000

export const readFile = defineTool({
  name: 'read_file',
  description: `Reads a text file, ${MAX_LINES} lines at a time. Each line starts with its number and a tab, which are not part of the file.`,
  input: z.object({
    path: guestPathSchema,
    offset: z.number().int().nullish().describe('The first line to read. Default: 1. -50 reads the last 50 lines.'),
    limit: z.number().int().positive().nullish().describe('How many lines to read.'),
  }),
  writes: false,
  async run({ path, offset, limit }) {
    const bytes = readWhole(path, MAX_TEXT_BYTES)
    const text = decodeText(bytes)
    if (text === undefined) throw new ToolError(`${path} is a binary file of ${bytes.length} bytes.`)
    if (text === '') return success(`${path} is empty.`, [path])
    const lines = text.replace(/\n$/, '').split('\n')
    const first = offset && offset < 0 ? Math.max(1, lines.length + 1 + offset) : offset || 1
    if (first > lines.length) throw new ToolError(`${path} has only ${lines.length} lines.`)

    const shown: string[] = []
    let characters = 0
    for (const line of lines.slice(first - 1, first - 1 + Math.min(limit ?? MAX_LINES, MAX_LINES))) {
      const cut = line.length - MAX_LINE_CHARACTERS
      const text = cut > 0 ? `${line.slice(0, MAX_LINE_CHARACTERS)}[… ${cut} characters cut …]` : line
      characters += text.length + 8
      if (characters > MAX_CHARACTERS) break
      shown.push(`${first + shown.length}\t${text}`)
    }
    const next = first + shown.length
    if (next <= lines.length) shown.push(`[… ${lines.length - next + 1} more lines; go on with offset ${next} …]`)
    return success(shown.join('\n'), [path])
  },
})
