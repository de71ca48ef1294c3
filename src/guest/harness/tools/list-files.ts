import * as z from 'zod'
import { guestPathSchema } from '../../../protocol/schemas.js'
import { ripgrep } from './ripgrep.js'
import { defineTool, success } from './tool.js'

const MAX_LINES = 500

export const listFiles = defineTool({
  name: 'list_files',
  description: `Lists the files under a folder, leaving out what .gitignore covers. Past ${MAX_LINES} lines, deeper folders are shown with the number of their files.`,
  input: z.object({
    path: guestPathSchema.or(z.literal('')).nullish().describe('The folder. Default: the project.'),
    glob: z.string().max(256).nullish().describe('Only files that match, such as "*.test.ts".'),
  }),
  writes: false,
  async run(scope, { signal }) {
    const { lines: files, complete } = await ripgrep(['--files'], scope, signal)
    if (files.length === 0) return success('No files.')
    const lines = fold(files)
    const cut = lines.length > MAX_LINES || !complete ? ['[… more not shown; name a folder or a glob …]'] : []
    return success([...lines.slice(0, MAX_LINES), ...cut].join('\n'))
  },
})

/** The deepest view of the tree that fits, so that a large project shows all of its top and not just its first folder. */
function fold(files: string[]): string[] {
  if (files.length <= MAX_LINES) return files
  const paths = files.map((file) => file.split('/'))
  let view: string[] = []
  for (let depth = 1; ; depth++) {
    const counts = new Map<string, number>()
    for (const parts of paths) {
      const entry = parts.slice(0, depth).join('/') + (parts.length > depth ? '/' : '')
      counts.set(entry, (counts.get(entry) ?? 0) + 1)
    }
    if (counts.size > MAX_LINES && view.length > 1) return view
    view = [...counts].map(([entry, count]) => (entry.endsWith('/') ? `${entry} (${count} files)` : entry))
    if (view.length > MAX_LINES) return view
  }
}
