// `npm run check` type-checks the examples against the built package. This runs them.
import { readdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { buildSync } from 'esbuild'
import { expect, test } from 'vitest'
import { folderWith } from '../support/folders.js'
import { Home, ROOT } from '../support/hutch.js'
import { SLOW } from '../support/slow.js'

const PRINTED = {
  'commands.ts': '0 Hello from user\nQUIET WORDS\n',
  'files.ts': 'apple\npear\n',
  'hello.ts': '45\n',
  'sandboxed.ts': '2\nuser in a sandbox\n',
  'web-server.ts': '<h1>Served from a sandbox</h1>\n',
}

const home = new Home()
const project = folderWith({ 'node_modules/.keep': '' })
symlinkSync(ROOT, join(project, 'node_modules/hutch'))

test.each(readdirSync(join(ROOT, 'examples')).filter((name) => name.endsWith('.ts')))('%s', SLOW, async (name) => {
  const outfile = join(project, `${name}.mjs`)
  // As tsx compiles it.
  buildSync({ entryPoints: [join(ROOT, 'examples', name)], outfile, format: 'esm', target: 'node20', keepNames: true })
  expect(await home.spawn(process.execPath, [outfile]).done).toMatchObject({ code: 0, stdout: PRINTED[name] })
  expect((await home.cli(['sandbox', 'list', '--quiet'])).stdout).toBe('')
})
