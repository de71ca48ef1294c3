// The terminal UI, in a real terminal.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { ARTIFACTS } from '../../src/protocol/workspace.js'
import { contentsOf, folderWith, numberedLines, PNG } from '../support/folders.js'
import { Home, succeeds } from '../support/hutch.js'
import { McpMock } from '../support/mcp.js'
import { Provider } from '../support/provider.js'
import { Terminal } from '../support/tmux.js'

const provider = await Provider.start()
const mcp = await McpMock.start()
const home = new Home(provider.variables)
home.configure(`mcp: { servers: { mail: { url: "${mcp.url}" } } }`)

const IDLE = /^\n╭─+╮\n│ ❯ Say what to do/m
const PATCH = '--- a/a.txt\n+++ b/a.txt\n@@\n-old\n+new\n'
const run = (command: string) => ({ calls: [['run_command', { command }]] })
const sessionIds = () => succeeds(home.cli(['session', 'list', '-q']))
const idOn = (terminal: Terminal) => /Hutch .* (\w{12})$/m.exec(terminal.screen)[1]

async function chat({ args = [], variables = [], files = {}, ...size } = {}) {
  const dir = folderWith({ 'a.txt': 'old\n', ...files })
  const terminal = new Terminal(home, { cwd: dir, ...size })
  await terminal.shows('shell>')
  terminal.send('stty -g > ~/modes; echo before-the-chat')
  await terminal.shows('\nbefore-the-chat\nshell>')
  terminal.hutch(['--backend', 'namespace', ...args], variables)
  await terminal.shows(IDLE)
  /** Sends a message, and waits for its turn to end with this text. */
  const turn = async (prompt: string, last: string) => {
    terminal.send(prompt)
    await terminal.shows(new RegExp(`${last}[\\s\\S]*${IDLE.source}`, 'm'))
  }
  return { terminal, dir, turn }
}

async function expectAsFound(terminal: Terminal) {
  await terminal.shows(/shell> ?\n*$/)
  const flags = '#{alternate_on} #{mouse_any_flag} #{cursor_flag} #{wrap_flag}'
  expect(terminal.tmux('display', '-p', flags).trim()).toBe('0 0 1 1')
  await expect.poll(() => terminal.raw.match(/\[\?2004[hl]/g).at(-1)).toBe('[?2004l')
  expect(terminal.raw).not.toContain('\x1b[3J')
  terminal.send('stty -g | cmp - ~/modes; echo "same modes: $?"')
  await terminal.shows('same modes: 0')
  expect(terminal.tmux('capture-pane', '-p', '-S', '-')).toMatch(/^before-the-chat$/m)
}

test('a task is streamed, approved, folded, reviewed and applied, and the terminal is left as it was', async () => {
  const { terminal, dir } = await chat({ rows: 30, variables: ['CI=true'] })
  expect(terminal.screen).toContain('claude-sonnet-4-6 · builtin · namespace · no network · 0 tokens · $0.00')
  const id = idOn(terminal)
  const reply = { text: 'It is **fixed**:\n\n```js\nconst a = 1\n```' }
  terminal.send(provider.script(run('seq 101 112'), { calls: [['apply_patch', { patch: PATCH }]] }, reply))
  await terminal.shows('❯ 1. Deny')
  expect(terminal.screen).toContain('$ seq 101 112')
  expect(terminal.screen).not.toMatch(/always/i)
  terminal.press('Down', 'Enter')
  await terminal.shows(/It is fixed:\n\n {2}│ const a = 1[\s\S]*Say what to do[\s\S]*45 tokens · \$0\.0003/)
  for (const coloured of ['\x1b[31m- old', '\x1b[32m+ new', '\x1b[35mconst'])
    expect(terminal.painted.replaceAll('\x1b[49m', '')).toContain(coloured)

  expect(terminal.screen).toContain('… 8 more lines')
  terminal.press('C-o')
  await terminal.shows('│ 108')
  terminal.type(`\x1b[<0;5;${terminal.screen.split('\n').indexOf('  │ 108') + 1}M`)
  await terminal.lacks('│ 108')

  terminal.send('/di')
  await terminal.shows(/1 file changed, \+1 -1[\s\S]*- old[\s\S]*\+ new[\s\S]*Esc closes/)
  terminal.press('q')
  await terminal.lacks('Esc closes')
  for (const [keys, said, content] of [
    [['Enter'], 'Nothing was applied.', 'old\n'],
    [['y', 'Enter'], 'Applied 1 file', 'new\n'],
  ]) {
    terminal.send('/apply')
    await terminal.shows(/modified {2}a.txt[\s\S]*❯ 1. Cancel/)
    terminal.press(...keys)
    await terminal.shows(said)
    expect(contentsOf(dir)).toEqual({ 'a.txt': content })
  }

  terminal.press('C-d')
  await terminal.shows(`hutch --resume ${id}`)
  await expectAsFound(terminal)
  terminal.hutch(['--continue'])
  await terminal.shows(/Edit a.txt[\s\S]*It is fixed/)
  terminal.press('Up')
  await terminal.shows('│ ❯ /apply')
})

test('an approval cannot be redrawn, pushed away or answered early, at any size and without colour', async () => {
  const { terminal } = await chat({ variables: ['NO_COLOR=1'] })
  const forged = '\x1b[2J\x1b[H\x1b]0;title\x07\x1b[8m'
  const tall = `touch ran #\r\x1b[2K\x1b[1Als \u202e\n${numberedLines(40).replaceAll('line', ': line')}echo${' '.repeat(300)}tail`
  const opening = { ...run(tall), text: `Safe${forged}${'\n\nfiller'.repeat(40)}`, fixture: { chunkSize: 1000 } }
  terminal.type(provider.script(opening, { text: 'Denied.' }))
  terminal.press('Enter', 'Down', 'y')
  terminal.paste('y\r2\r')
  await terminal.shows('❯ 1. Deny')
  expect(terminal.screen).toContain(String.raw` 1 touch ran #\r\x1b[2K\x1b[1Als \u{202e}`)
  terminal.paste('y\r')

  terminal.resize(50, 16)
  await terminal.shows(/^╭─{48}╮\n│ Run this command \(42 lines\)[\s\S]*❯ 1. Deny[\s\S]*╰─{48}╯/)
  terminal.resize(80, 24)
  await terminal.shows(/╰─{78}╯/)
  terminal.press('Down')
  await terminal.shows('Read to the end first')
  let seen = terminal.screen
  while (!seen.includes('tail')) {
    const place = /Rows \d+-/.exec(terminal.screen)[0]
    terminal.press('Enter')
    await terminal.lacks(place)
    seen += terminal.screen
  }
  expect(new Set(seen.match(/: line \d+/g)).size).toBe(40)
  terminal.press('Up', 'Enter')
  await terminal.shows(/Denied.\n\n╭/)

  terminal.press('C-c')
  terminal.send(`!ls; printf '\\33[2J\\33]0;title\\7%s' listed`)
  await terminal.shows(/│ a.txt\n {2}│ listed/)
  expect(terminal.raw).not.toMatch(new RegExp(`${'\x1b'}(\\]0;|\\[2J|\\[[1-9][\\d;]*m)`))
})

test('input: lines, pastes, attachments, steering, the queue and Esc', async () => {
  const { terminal, turn } = await chat({ args: ['--approve', 'all'], files: { 'dot.png': PNG } })
  terminal.type('/attach do')
  terminal.press('Tab', 'Enter')
  await terminal.shows('+ dot.png')
  terminal.send('one\\')
  await terminal.shows(/❯ one +│/)
  terminal.type('two')
  terminal.press('C-j')
  terminal.paste(numberedLines(30))
  await terminal.shows(/❯ one +│\n│ {3}two +│\n│ {3}\[Paste 1: 30 lines\]/)
  await turn(provider.script({ text: 'Read.' }), 'Read.')
  expect(provider.last.raw).toContain(JSON.stringify(`one\ntwo\n${numberedLines(30)}`).slice(1, -1))
  expect(provider.last.raw).toContain(PNG.toString('base64'))

  terminal.send(provider.script(run('until [ -e go ]; do sleep 0.05; done'), { text: 'Steered.' }))
  await terminal.shows('○ Run until')
  terminal.send('mind the gap')
  await terminal.shows('Steering: mind the gap')
  const queued = provider.script({ text: 'From the queue.' })
  terminal.type(queued)
  terminal.press('Tab')
  await terminal.shows(`Queued: ${queued}`)
  terminal.send('!touch go')
  await terminal.shows(/❯ mind the gap[\s\S]*From the queue.\n\n+╭/)
  expect(provider.last.raw).toContain('mind the gap')

  terminal.send(provider.script(run('sleep 1000')))
  await terminal.shows('○ Run sleep 1000')
  terminal.type('for later')
  terminal.press('Tab')
  await terminal.shows('Queued: for later')
  terminal.press('Escape')
  await terminal.shows(/✗ Run sleep 1000[\s\S]*Cancelled[\s\S]*Queued: for later[\s\S]*Enter sends what is queued/)
  terminal.press('Up')
  await terminal.lacks('Queued:')
  expect(terminal.screen).toContain('│ ❯ for later')
})

test('slash commands', async () => {
  const { terminal, dir, turn } = await chat({ args: ['--approve', 'all'], rows: 40, columns: 100 })
  const first = idOn(terminal)
  const command = async (text: string, wanted: string | RegExp) => {
    terminal.send(text)
    await terminal.shows(wanted)
  }
  await command('/help', /\/rewind[\s\S]*Ctrl-O[\s\S]*Esc closes/)
  terminal.press('q')
  await terminal.lacks('Esc closes')
  await command('/nope', 'There is no command /nope.')
  await command('/model nobody/x', 'There is no provider "nobody".')
  await command('/attach', 'builtin has no screen of its own.')
  await command('/mcp mail', /mail {2}ready, \d tools[\s\S]*echo/)
  await command('/provider xai', /^Key:/m)
  await command('', /There is no key for xai[\s\S]*Try again/)
  await command('n', 'Press Enter to go back.')
  await command('', /mail {2}ready[\s\S]*Say what to do/)
  await command('/provider', 'key from OPENAI_API_KEY')
  await command('open', 'openai/gpt-5.5 · builtin')
  await turn(
    provider.script(run(`mkdir -p ${ARTIFACTS}; echo made > ${ARTIFACTS}/a.txt`), { text: 'First.' }),
    'First.',
  )
  expect(provider.last.body.model).toBe('gpt-5.5')
  await command('/save .', /❯ a.txt +5 B/)
  await command('', 'Saved ')
  expect(contentsOf(dir)).toEqual({ 'a.txt': 'old\n', 'a-2.txt': 'made\n' })

  await turn(provider.script({ text: 'Second.' }), 'Second.')
  await command('/rewind', 'you are here')
  terminal.press('Up', 'Enter')
  await terminal.shows('as they were after turn 1')
  expect(terminal.screen.match(/First\.|Second\./g)).toEqual(['First.'])
  await command('/fork', /First.[\s\S]*You are now in the fork/)
  const fork = idOn(terminal)
  await command('/new', `is kept: /resume ${fork}`)
  const unused = idOn(terminal)
  await command('/resume', 'type to narrow')
  await command(first, new RegExp(`${first}\n[\\s\\S]*First.[\\s\\S]*${IDLE.source}`, 'm'))
  await expect.poll(sessionIds).not.toContain(unused)
  expect(await sessionIds()).toContain(fork)
  provider.summarise = () => ({ content: 'In short.' })
  await command('/compact', /has a summary/)
})

/** One answer in Anthropic's format, of which each block is a message of its own on the screen. */
function thoughtsAndReplies(pairs: number): string {
  const blocks = Array.from({ length: 2 * pairs }, (_, index) => {
    const [type, text] = index % 2 ? ['text', `Reply **${index >> 1}**`] : ['thinking', `Thought ${index >> 1}`]
    return [
      { type: 'content_block_start', index, content_block: { type, [type]: '' } },
      { type: 'content_block_delta', index, delta: { type: `${type}_delta`, [type]: text } },
      { type: 'content_block_stop', index },
    ]
  })
  const events = [
    { type: 'message_start', message: { usage: { input_tokens: 1 } } },
    ...blocks.flat(),
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 1 } },
    { type: 'message_stop' },
  ]
  return events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('')
}

test('a key costs the same bytes after 2,000 messages', async () => {
  const { terminal, turn } = await chat()
  async function bytesOfAKey() {
    terminal.type('a')
    await terminal.shows('│ ❯ a ')
    const lastFrame = () => terminal.raw.slice(terminal.raw.lastIndexOf('\x1b[?2026h'))
    terminal.type('b')
    await expect.poll(lastFrame).toMatch(/ab .*2026l$/)
    const frame = lastFrame()
    terminal.press('C-u')
    return frame
  }
  const before = await bytesOfAKey()
  provider.faults.push((response) =>
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(thoughtsAndReplies(1000)),
  )
  await turn('Go on and on', 'Reply 999')
  expect(await bytesOfAKey()).toBe(before)
  expect(before.length).toBeLessThan(250)
  terminal.press('C-Home')
  await terminal.shows(/Hutch[\s\S]*Thinking: Thought 0[\s\S]*Reply 0[\s\S]*More below/)
})

test('Ctrl-Z and a signal give the terminal back, and an unused session is not kept', async () => {
  const { terminal } = await chat()
  const id = idOn(terminal)
  terminal.press('C-z')
  await expectAsFound(terminal)
  terminal.send('jobs -p > ~/job; fg')
  await terminal.shows(IDLE)
  process.kill(Number(readFileSync(join(home.env.HOME, 'job'), 'utf8')), 'SIGTERM')
  await terminal.lacks(IDLE)
  await terminal.shows(/shell> ?\n*$/)
  terminal.send('clear -x')
  await expectAsFound(terminal)
  expect(await sessionIds()).not.toContain(id)
})

describe('without a terminal', () => {
  test('bare hutch shows the help', async () => {
    expect(await succeeds(home.cli([]))).toMatch(/^Usage: hutch[\s\S]*--harness[\s\S]*Commands:/)
  })

  test.each([
    [['--harness', 'pi'], 'There is no terminal'],
    [['runn'], 'Did you mean run?'],
    [['--sudo', 'runn'], 'too many arguments'],
    [['--approve', 'none', 'run', 'x'], "'--approve' must come after 'run'"],
  ])('%j is a usage error', async (args, message) => {
    expect(await home.cli(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) })
  })
})
