// Every view of the app, with something in it. HUTCH_SCREENSHOTS names a folder for pictures of them.
import { Mailbox, Sandbox, Template } from 'hutch'
import { expect, test, vi } from 'vitest'
import { flawsOf, PHONE, signedIn, WIDE } from '../support/browser.js'
import { folderWith } from '../support/folders.js'
import { reach, shell, spawn, talk, use } from '../support/ghosts.js'
import { Home, sh, succeeds } from '../support/hutch.js'
import { Provider } from '../support/provider.js'
import { SLOW } from '../support/slow.js'

const provider = await Provider.start()
const home = new Home(provider.variables)
home.configure('sandbox: { backend: namespace }\npool: { size: 0 }')
const { page, faults, go, button } = await signedIn(home)

const FINDINGS = `Sodium-ion is **cheaper but heavier**, so it suits storage better than cars.

| Chemistry | Wh/kg | Cycles |
| --- | ---: | ---: |
| Sodium-ion | 160 | 4,000 |
| LFP | 190 | 3,500 |

I have saved this in \`notes/sodium.md\`, with its [source](https://example.com/cells).`

async function setUpGhosts(): Promise<string> {
  const researcher = await spawn(home, 'researcher', { network: { allow: ['example.com'] }, budget: { costUsd: 2 } })
  const notes = shell('mkdir -p notes && printf "# Sodium-ion\\n\\n- 160 Wh/kg\\n- No lithium\\n" > notes/sodium.md')
  const steps = [
    { thinking: 'I should compare the two, and keep a note.', ...notes },
    use('memory__add', { text: 'Sodium-ion suits storage.' }),
  ]
  const response = { usage: { input_tokens: 14_000, output_tokens: 420 } }
  await talk(
    researcher,
    provider.answer('How does sodium-ion compare with LFP?', ...steps, { text: FINDINGS, response }),
  )
  const prompt = provider.answer('Tell me what is new', {
    text: 'One paper on hard carbon anodes, which changes nothing above.',
  })
  await researcher.schedules.add({ name: 'Morning digest', cron: '0 8 * * *', prompt })
  await researcher.schedules.run('Morning digest')
  await researcher.keys.create({ name: 'Phone' })
  const mail = use('mail__send', {
    to: ['owner'],
    subject: 'Prices have moved',
    body: 'Cells are **12% cheaper** than in May.',
  })
  const keeper = await spawn(home, 'keeper', { commands: { allow: [] } })
  await keeper.send(
    provider.answer('Tidy the old logs', mail, {
      text: 'These are over a month old.',
      ...shell('find logs -mtime +30 -delete'),
    }),
  )
  await (await spawn(home, 'planner')).kill()
  return vi.waitFor(async () => (await new Mailbox(reach(home)).list())[0].id, 90_000)
}

async function setUpSessions(): Promise<string> {
  const total =
    'export function total(items) {\n  let sum = 0\n  for (const item of items) sum += item.price\n  return sum\n}\n'
  const dir = `${folderWith({ 'shop/total.js': total })}/shop`
  const mend = shell("sed -i 's/item.price/item.price * item.count/' total.js; echo '# Totals' > NOTES.md")
  const prompt = provider.answer('Fix the total of the basket', mend, {
    text: 'It ignored the count:\n\n```js\nsum += item.price * item.count\n```',
  })
  const lines = await succeeds(home.cli(['run', prompt, '--dir', dir, '--approve', 'all', '--attempts', '2', '--json']))
  return JSON.parse(lines.split('\n')[0]).sessionId
}

async function setUpSandboxes(): Promise<string> {
  await Template.build(folderWith({ Dockerfile: 'FROM base\nRUN echo Compiling; echo Done' }), {
    name: 'site',
    ...reach(home),
  })
  const sandbox = await Sandbox.create({ ...reach(home), timeoutMs: 3_600_000, metadata: { job: 'preview' } })
  await sh(sandbox, 'mkdir src; echo \'print("Hello")\' > main.py; curl -s https://tracker.invalid; true')
  await sandbox.commands.start('python3 -m http.server 8000')
  return sandbox.id
}

const click = (name: string | RegExp) => () =>
  page.getByRole('link', { name }).or(page.getByRole('button', { name })).first().click()

/** Each with a text that shows that it has loaded, and perhaps a step that leads there from its address. */
const viewsOf = (mail: string, session: string, sandbox: string) => ({
  ghosts: ['/ghosts', 'killed'],
  spawn: ['/ghosts', 'Who it is', click('Spawn a ghost')],
  chat: ['/ghosts/researcher', 'From a schedule'],
  asking: ['/ghosts/keeper', 'wants to run a command'],
  vault: ['/ghosts/researcher/vault', 'MEMORY.md'],
  file: ['/ghosts/researcher/vault?file=notes%2Fsodium.md', 'No lithium'],
  history: ['/ghosts/researcher/history?file=notes%2Fsodium.md', '160 Wh/kg', click(/researcher ·/)],
  schedules: ['/ghosts/researcher/schedules', 'Latest runs'],
  'ghost-trust': ['/ghosts/researcher/trust', 'claude-sonnet'],
  'ghost-settings': ['/ghosts/researcher/settings', 'Merge or remove'],
  sessions: ['/sessions', 'Fix the total'],
  transcript: [`/sessions/${session}`, 'It ignored the count'],
  changes: [`/sessions/${session}/changes`, '# Totals'],
  checkpoints: [`/sessions/${session}/checkpoints`, 'it stands here'],
  attempts: [`/sessions/${session}/attempts`, '# Totals'],
  approvals: ['/approvals', 'find logs'],
  sandboxes: ['/sandboxes', 'MiB'],
  sandbox: [`/sandboxes/${sandbox}`, 'Port 8000'],
  terminal: [`/sandboxes/${sandbox}/terminal`, 'user@'],
  files: [`/sandboxes/${sandbox}/files`, 'main.py'],
  preview: [`/sandboxes/${sandbox}/files?path=main.py`, '"Hello"', () => page.locator('.hljs-string').waitFor()],
  mail: ['/mail', 'Prices have moved'],
  thread: [`/mail/${mail}`, '12% cheaper'],
  templates: ['/templates', 'Build of site'],
  build: ['/templates', /^Compiling$/, click('Build of site')],
  trust: ['/trust', 'refused'],
  audit: ['/trust/audit?verdict=denied', 'tracker.invalid'],
  providers: ['/settings', 'ANTHROPIC_API_KEY'],
  mcp: ['/settings/mcp', 'files-server'],
  secrets: ['/settings/secrets', 'GITHUB_TOKEN'],
  keys: ['/settings/keys', 'Phone'],
  device: ['/settings/device', 'Signed in as the owner'],
  more: ['/more', 'More'],
  missing: ['/ghosts/nobody', 'There is no such ghost'],
  failure: ['/sessions/nothing', 'Try again'],
})

const LOOKS = ['light', 'dark'].flatMap((colorScheme) => [WIDE, PHONE].map((viewport) => [colorScheme, viewport]))

test('no view has a serious flaw, in either theme or at either width', { ...SLOW, timeout: 900_000 }, async () => {
  const [mail, session, sandbox] = await Promise.all([setUpGhosts(), setUpSessions(), setUpSandboxes()])
  await succeeds(home.cli(['mcp', 'add', 'files', '--', 'files-server', '--read-only']))
  await succeeds(home.cli(['creds', 'set', 'GITHUB_TOKEN', '--store', 'file'], { stdin: 'planted-token' }))
  await go(`/sandboxes/${sandbox}/terminal`)
  await button('Open a terminal').click()
  await page.locator('.xterm-rows', { hasText: '$' }).waitFor()
  await page.keyboard.type('ls -l --color\n')

  const flaws = []
  for (const [name, [address, text, step]] of Object.entries(viewsOf(mail, session, sandbox))) {
    await go(address)
    await step?.()
    await page.locator('main').getByText(text).first().waitFor({ state: 'attached' })
    for (const [colorScheme, viewport] of LOOKS) {
      await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize(viewport)])
      const folder = process.env.HUTCH_SCREENSHOTS
      if (folder) await page.screenshot({ path: `${folder}/${name}-${colorScheme}-${viewport.width}.png` })
      flaws.push(...(await flawsOf(page)))
    }
    await page.setViewportSize(WIDE)
  }
  expect([...flaws, ...faults]).toEqual([])
})
