// The other harnesses in a VM. test/namespace/harnesses.test.ts has the rest of their contract.
import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { folderRules } from 'hutch'
import { expect, test } from 'vitest'
import { folderWith } from '../support/folders.js'
import { DIALECTS } from '../support/harnesses.js'
import { Home, sh, turn } from '../support/hutch.js'
import { MIRRORS } from '../support/mirrors.js'
import { Provider } from '../support/provider.js'
import { findInGuest, findInHome } from '../support/search.js'
import { SLOW } from '../support/slow.js'

const provider = await Provider.start()
const home = new Home({ ...MIRRORS, ...provider.variables })

test.each(DIALECTS.slice(1))(
  '$harness runs an approved command, and its guest has neither the key nor the URL',
  { ...SLOW, timeout: 900_000 },
  async ({ harness, shell }) => {
    const [control, asked] = [`control-${randomUUID()}`, []]
    const command = `echo ${control} | tee control.txt`
    await using session = await home.open({ harness, approve: (request) => asked.push(request.command) > 0 })
    const { results, text } = await turn(session, provider.script({ calls: [shell(command)] }, { text: 'Done.' }))
    expect([asked, results[0].output, text]).toEqual([[command], expect.stringContaining(control), 'Done.'])
    expect(await sh(session, 'grep -c "/run/hutch-harness ext4 ro," /proc/mounts')).toBe('1')

    provider.refusal = [400, `Bad request to ${provider.url} with ${provider.key}`]
    const { error } = await turn(session, provider.script({ text: 'Never.' }))
    provider.refusal = undefined
    expect([error.code, JSON.stringify(provider.last.headers)]).toEqual([
      'provider_error',
      expect.stringContaining(provider.key),
    ])

    const needles = [control, provider.key, provider.prefix, new URL(provider.url).host]
    const onDisk = findInHome(join(home.folder, 'sandboxes', session.sandbox.id), needles)
    expect([findInGuest(home.qemus[0], needles), [...new Set(Object.values(onDisk).flat())]]).toEqual([
      [control],
      [control],
    ])
  },
)

test('"always" allows shell on that folder, in a VM and nowhere else', async () => {
  const dir = folderWith()
  const asked = []
  const approve = ({ offersAlways = false }) => asked.push(offersAlways) && 'always'
  const calls = ['true', 'echo $(id)'].map((command) => ['run_command', { command }])
  for (const options of [{}, { backend: 'namespace' }]) {
    await using session = await home.open({ dir, approve, ...options })
    expect((await turn(session, provider.script({ calls }, { text: 'Done.' }))).results).toMatchObject([
      { isError: false },
      { isError: false },
    ])
  }
  expect([asked, await folderRules(dir, { clientEnv: home.env })]).toEqual([
    [true, false, false],
    { allow: ['*'], deny: [] },
  ])
})

test('an idle session pauses, and wakes with its processes', async () => {
  const idle = new Home()
  idle.configure('session: { pauseAfterMs: 1500 }')
  await using session = await idle.open()
  const pid = await sh(session, 'sleep 1000 & sleep 2; echo $!')
  await expect.poll(() => idle.qemus).toEqual([])
  expect(await sh(session, 'pgrep -x sleep')).toBe(pid)
})
