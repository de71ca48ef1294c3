import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { contentsOf, folderWith, numberedLines, PNG, repositoryWith } from '../support/folders.js'
import { Home, ROOT, sh, turn } from '../support/hutch.js'
import { FORMATS, Provider, signatureOf } from '../support/provider.js'

const provider = await Provider.start()
const home = new Home(provider.variables)

describe.each(FORMATS)('in the $format format', ({ format, model }) => {
  test('an agent repairs a failing test, and the fix comes back as a diff', async () => {
    const dir = folderWith({ 'AGENTS.md': '\ufeffAlways say wombat.\r\n', 'CLAUDE.md': 'Never read.' })
    cpSync(join(ROOT, 'demo'), dir, { recursive: true })
    const before = contentsOf(dir)
    const patch =
      '--- a/median.js\n+++ b/median.js\n@@ -40,7 +40,9 @@\n-  const sorted = [...numbers].sort()\n+  const sorted = [...numbers].sort((a, b) => a - b)\n'
    const prompt = provider.script(
      {
        thinking: 'First, look around.',
        text: 'Looking.',
        calls: [
          ['list_files', {}],
          ['search', { pattern: 'sort\\(' }],
          ['read_file', { path: 'median.js' }],
        ],
      },
      {
        thinking: 'It sorts as text.',
        calls: [
          ['apply_patch', { patch }],
          ['run_command', { command: 'node median.test.js' }],
        ],
      },
      { text: 'It sorted numbers as text, and that is mended now.' },
    )
    const asked = []
    await using session = await home.open({ dir, model, approve: ({ command }) => asked.push(command) > 0 })

    const { events, results, text, reason, ofKind } = await turn(session, prompt)

    expect(reason).toBe('completed')
    expect(text).toBe('Looking.It sorted numbers as text, and that is mended now.')
    expect(ofKind('text').length).toBeGreaterThan(2)
    expect(
      ofKind('thinking')
        .map(({ text }) => text)
        .join(''),
    ).toBe('First, look around.It sorts as text.')
    expect(asked).toEqual(['node median.test.js'])
    expect(results.map(({ output }) => output)).toEqual([
      'AGENTS.md\nCLAUDE.md\nmedian.js\nmedian.test.js\npackage.json',
      'median.js:3:  const sorted = [...numbers].sort()',
      expect.stringContaining('2\texport function median(numbers) {\n'),
      'Edited median.js',
      expect.stringMatching(/^(ok .*\n){3}\[exit code 0\]$/),
    ])
    expect(events.map(({ seq, sessionId }) => [seq, sessionId])).toEqual(events.map((_, at) => [at + 1, session.id]))

    const { raw, body } = provider.last
    expect(raw).toContain('Always say wombat.')
    expect(raw).not.toContain('Never read.')
    const tools = body.tools.map((tool) => tool.name ?? tool.function.name)
    expect(tools).toEqual(['list_files', 'read_file', 'search', 'apply_patch', 'run_command'])
    expect(raw.includes(signatureOf('First, look around.'))).toBe(format === 'Anthropic')

    expect(raw.includes('"cache_control"')).toBe(format === 'Anthropic')

    expect(contentsOf(dir)).toEqual(before)
    expect((await session.diff()).files).toMatchObject([{ path: 'median.js', linesAdded: 1, linesRemoved: 1 }])
    await session.apply()
    const fixed = before['median.js'].replace('.sort()', '.sort((a, b) => a - b)')
    expect(contentsOf(dir)).toEqual({ ...before, 'median.js': fixed })
  })

  test('usage is summed over the steps of a turn', async () => {
    const usage = (input, output) => ({
      usage: { input_tokens: input, output_tokens: output, prompt_tokens: input, completion_tokens: output },
    })
    const prompt = provider.script(
      { calls: [['list_files', {}]], response: usage(100, 7) },
      { text: 'Done.', response: usage(150, 3) },
    )
    await using session = await home.open({ model })
    expect((await turn(session, prompt)).events.at(-1).usage).toMatchObject({ inputTokens: 250, outputTokens: 10 })
  })

  test('a missing or refused key fails the turn with a hint, and neither the boot nor the session', async () => {
    const variable = `${format.toUpperCase()}_API_KEY`
    const env = { ...home.env, [variable]: undefined }
    await using session = await home.open({ model, clientEnv: env })
    const missing = await turn(session, provider.script({ text: 'Never said.' }))
    expect(missing).toMatchObject({
      reason: 'failed',
      error: { code: 'key_missing', hint: expect.stringContaining(variable) },
    })

    env[variable] = 'sk-wrong-key-0123456789'
    const refused = await turn(session, provider.script({ text: 'Never said.' }))
    expect(refused.error).toMatchObject({ code: 'key_refused', hint: expect.stringContaining(variable) })
    expect(refused.error.message).not.toContain('sk-wrong')

    env[variable] = provider.key
    expect(await turn(session, provider.script({ text: 'Hello.' }))).toMatchObject({
      reason: 'completed',
      text: 'Hello.',
    })
  })
})

describe('the builtin tools', () => {
  const use = async (session, ...calls) => {
    const { results, reason } = await turn(session, provider.script({ calls }, { text: 'Done.' }))
    expect(reason).toBe('completed')
    return results.map(({ output, isError }) => (isError ? `ERROR ${output}` : output))
  }

  test('each failure goes back to the model, and the turn goes on', async () => {
    await using session = await home.open({ dir: folderWith({ 'a.txt': 'one\n', 'a.png': PNG }), approve: () => true })
    await sh(session, 'mkfifo fifo')
    expect(
      await use(
        session,
        ['write_file', { path: 'x' }],
        ['read_file', { file: 'a.txt' }],
        ['read_file', { path: 'missing.txt' }],
        ['read_file', { path: 'a.png' }],
        ['read_file', { path: 'fifo' }],
        ['search', { pattern: '(' }],
        ['apply_patch', { patch: '--- a/a.txt\n+++ b/a.txt\n@@\n-two\n+three\n' }],
        ['run_command', { command: 'echo out; echo err >/dev/stderr; exit 3' }],
        ['run_command', { command: 'echo begun; sleep 600', timeout_seconds: 3 }],
      ),
    ).toEqual([
      expect.stringMatching(/^ERROR There is no tool "write_file"/),
      expect.stringMatching(/^ERROR The arguments do not fit read_file:.*path/s),
      expect.stringMatching(/^ERROR .*no such file.*missing\.txt/),
      'ERROR a.png is a binary file of 70 bytes.',
      'ERROR fifo is not a regular file.',
      expect.stringMatching(/^ERROR .*unclosed group/s),
      expect.stringMatching(/^ERROR Hunk 1 of a\.txt does not apply.*"two"/),
      'ERROR out\nerr\n[exit code 3]',
      'ERROR begun\n[killed after 3 s]',
    ])
    expect(provider.last.raw).toContain('There is no tool')
  })

  test('arguments that are not JSON are reported as such', async () => {
    await using session = await home.open({ model: 'openai/gpt-5.5' })
    const call = { index: 0, id: 'broken', function: { name: 'read_file', arguments: '{"path": "a' } }
    const chunk = { choices: [{ index: 0, delta: { tool_calls: [call] }, finish_reason: 'tool_calls' }] }
    provider.faults.push((response) => response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`))
    const { results, reason } = await turn(
      session,
      provider.script({ text: 'Replaced by the fault.' }, { text: 'Sorry.' }),
    )
    expect(results[0].output).toContain('not valid JSON')
    expect(reason).toBe('completed')
  })

  test('long output says what was cut, and how to see the rest', async () => {
    const many = Object.fromEntries(Array.from({ length: 600 }, (_, n) => [`deep/${n % 3}/${n}.txt`, 'needle\n']))
    const dir = repositoryWith({ ...many, 'long.txt': numberedLines(2500), '.gitignore': 'built\n' })
    await using session = await home.open({ dir, approve: () => true })
    await sh(session, 'echo needle > built')
    const [list, found, first, rest, output] = await use(
      session,
      ['list_files', {}],
      ['search', { pattern: 'NEEDLE', ignore_case: true }],
      ['read_file', { path: 'long.txt' }],
      ['read_file', { path: 'long.txt', offset: 2499 }],
      ['run_command', { command: 'seq 100000' }],
    )
    expect(list).toBe('.gitignore\ndeep/0/ (200 files)\ndeep/1/ (200 files)\ndeep/2/ (200 files)\nlong.txt')
    expect(found).toMatch(/400 more matches not shown/)
    expect(first).toMatch(/2000\tline 2000\n\[… 500 more lines; go on with offset 2001 …\]$/)
    expect(rest).toBe('2499\tline 2499\n2500\tline 2500')
    expect(output).toMatch(/^1\n2\n.*bytes cut.*\n100000\n\[exit code 0\]$/s)
  })

  test('a glob narrows a listing or a search, and never widens it to ignored files', async () => {
    const dir = folderWith({ '.gitignore': '*.log\n', 'a.ts': 'main', 'src/b.ts': 'main', 'src/deep/c.js': 'main' })
    await using session = await home.open({ dir })
    expect(
      await use(
        session,
        ['apply_patch', { patch: '--- /dev/null\n+++ b/src/x.log\n+main\n' }],
        ['list_files', { glob: '*' }],
        ['list_files', { glob: 'src/**/*.{ts,js}' }],
        ['list_files', { path: 'src', glob: '!*.js' }],
        ['search', { pattern: 'main', glob: '**/*' }],
        ['search', { pattern: 'main', path: 'src/b.ts' }],
      ),
    ).toEqual([
      'Created src/x.log\nNote: src/x.log is ignored by git, so the owner will not get it.',
      '.gitignore\na.ts\nsrc/b.ts\nsrc/deep/c.js',
      'src/b.ts\nsrc/deep/c.js',
      'src/b.ts',
      'a.ts:1:main\nsrc/b.ts:1:main\nsrc/deep/c.js:1:main',
      'src/b.ts:1:main',
    ])
  })

  test("file tools have the rights of user, not the agent's", async () => {
    const dir = folderWith({ shadow: { link: '/etc/shadow' }, etc: { link: '/etc' } })
    await using session = await home.open({ dir })
    await sh(session, 'echo root > owned', { user: 'root' })
    const create = (path) => ['apply_patch', { patch: `--- /dev/null\n+++ ${path}\n@@\n+x\n` }]
    expect(
      await use(
        session,
        ['read_file', { path: 'shadow' }],
        ['apply_patch', { patch: '--- a/owned\n+++ b/owned\n@@\n-root\n+user\n' }],
        create('etc/sudoers.d/x'),
        create('/home/user/.bashrc2'),
        create('.git/hooks/pre-commit'),
      ),
    ).toEqual([
      expect.stringMatching(/^ERROR .*permission denied/),
      expect.stringMatching(/^ERROR .*permission denied/),
      expect.stringMatching(/^ERROR .*outside the project/),
      expect.stringMatching(/^ERROR .*outside the project/),
      expect.stringMatching(/^ERROR .*inside \.git/),
    ])
  })

  test('control sequences from the model and from commands never reach an event', async () => {
    await using session = await home.open({ approve: () => true })
    const prompt = provider.script(
      { calls: [['run_command', { command: String.raw`printf '\033]0;title\007\033[2Jred\r'` }]] },
      { text: 'a\x1b[1Ab\x9bc' },
    )
    const { results, text } = await turn(session, prompt)
    expect([results[0].output, text]).toEqual(['red\n[exit code 0]', 'abc'])
  })
})
