// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the strings are shell
import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { judge, requirePrefix } from '../../src/sessions/command-rules.js'
import { folderWith } from '../support/folders.js'

const verdict = (command: string, allow: string[], deny: string[] = []) => judge(command, { allow, deny })?.verdict
const ALLOW = ['npm test', 'ls', 'echo', 'printf', 'test', 'export']

test.each([
  'npm test',
  'npm test -- a',
  `"npm" t'es'\\t`,
  ' npm \\\n\ttest\n',
  'npm test && ls || echo no; ls | ls & ls\nls |& ls',
  'npm test 2>&1 >/dev/null </dev/null >&2',
  'npm test &> /dev/null',
  'ls *.ts ~ {a,b} $HOME "${HOME}/a" $?',
  `echo '$(rm); \`rm\`' "a; rm \\$(rm) b$" \\; rm`,
  'ls # ; rm',
  'printf "%s" "$A"; test -f a',
])('a prefix allows %j', (command) => {
  expect(verdict(command, ALLOW, ['rm'])).toBe('allow')
})

const UNCLEAR = [
  'ls $(ls)',
  'ls "$(ls)"',
  'ls "$\\\n(ls)"',
  'ls `ls`',
  'ls <(ls)',
  'ls >(ls)',
  'ls ${A:-b}',
  'ls ${A@P}',
  'ls $((1))',
  'ls $[1]',
  "ls $'\\''",
  '(ls)',
  '{ ls; }',
  'ls() { ls; }',
  'if ls; then ls; fi',
  'ls <<END\nls\nEND',
  'ls <<< a',
  'A=1 ls',
  'PATH=.; ls',
  'export PATH=.; ls',
  'printf -v PATH .; ls',
  "test -v 'a[$(ls)]'",
  'ls {PATH}>/dev/null',
  'l? a',
  '$A ls',
  'ls > a',
  'ls >> a',
  'ls < a',
  'ls >&a',
  'ls 2>&1a',
  'ls >/dev/null/../a',
  '> a',
  'ls &>/dev/null ls',
  'ls >',
  'ls "a',
  "ls 'a",
  'ls \\',
  'ls \0',
]

test.each(UNCLEAR)('only * allows %j, and only where nothing is denied', (command) => {
  expect([verdict(command, ALLOW), verdict(command, ['*']), verdict(command, ['*'], ['rm'])]).toEqual([
    undefined,
    'allow',
    undefined,
  ])
})

test.each([
  '',
  '# ls',
  'npm',
  'npm testx',
  '"npm test"',
  'npm tes[t]',
  'npm {test,x}',
  'npm test$A',
  './ls',
  'ls a#; rm',
  'ls # \\\nrm',
  'ls \\\\; rm',
  `ls '\\'; rm '\\'`,
  ...[';', '&&', '||', '|', '&', '\n', '|&'].map((separator) => `npm test${separator}rm`),
])('no prefix allows %j', (command) => {
  expect(verdict(command, ALLOW)).toBeUndefined()
})

test.each([
  'rm a',
  'ls; \\r"m" a',
  '/bin/rm a',
  'A=1 B="a b" rm',
  '2>a rm',
  'ls "a $(ls; rm a) b"',
  'ls `rm`',
  'ls <(rm a)',
  'ls ${A:-$(rm)}',
  '(rm)',
  '{ rm; }',
  'f() { rm; }',
  'if ! rm; then ls; fi',
  'for a in b; do rm $a; done',
  'case a in a) rm;; esac',
  "cat <<END\nit's\nEND\nrm",
  'sudo env A=1 timeout -k 1 5 rm',
  'ls | xargs -0 rm',
  `bash -ec 'ls; sh -c "git push"'`,
  'eval "git" push',
  'git 2>&1 push --force',
])('a denial finds %j', (command) => {
  expect(verdict(command, ['*', 'rm', 'git'], ['rm', 'git push'])).toBe('deny')
})

test.each([
  'git $A',
  'git pus{h,}',
  'sudo -u root git push',
  'sh -c "$A"',
  'echo git push | sh',
  'cat <<END\ngit push\nEND',
])('the owner is asked about %j, which may or may not be denied', (command) => {
  expect(verdict(command, ['*', 'git'], ['git push'])).toBeUndefined()
})

test('the deciding rule is named', () => {
  const rules = { allow: ['*', 'ls', 'git'], deny: ['git push'] }
  expect(['git log push | ls', 'echo git push', 'ls; git push'].map((command) => judge(command, rules))).toEqual([
    { verdict: 'allow', prefix: 'git' },
    { verdict: 'allow', prefix: '*' },
    { verdict: 'deny', prefix: 'git push' },
  ])
  expect(judge('ls', { allow: ['ls'], deny: ['*'] })).toEqual({ verdict: 'deny', prefix: '*' })
})

test.each(['*', 'npm test', './run.sh --mode=a', 'git diff HEAD~1', `git commit -m 'a; b'`])(
  '%j is a prefix',
  (prefix) => {
    expect(() => requirePrefix(prefix)).not.toThrow()
    expect(judge(`${prefix} more`, { allow: [prefix], deny: [] })).toEqual({ verdict: 'allow', prefix })
  },
)

test.each([
  '',
  '""',
  'npm *',
  'a; b',
  'a &',
  'a | b',
  'a 2>&1',
  'a # b',
  '$A',
  'A=1 a',
  '~/a',
  'a "b',
  'if a',
  'a $(b)',
])('%j is no prefix, and allows nothing', (prefix) => {
  expect(() => requirePrefix(prefix)).toThrow(expect.objectContaining({ code: 'invalid_argument' }))
  expect(verdict(prefix, [prefix])).toBeUndefined()
})

// A search that is quadratic or recursive in any of these runs out of time or of stack.
test.each(['$(', '"`', '${a', 'a~', '1>', 'ls;', 'eval ', 'sudo ', 'sudo a ', '<<a\n', '/'])(
  'a megabyte of %j is judged',
  { timeout: 30_000 },
  (piece) => {
    expect(verdict(`rm; ${piece.repeat(1e6 / piece.length)}`, ['ls'], ['git push'])).toBeUndefined()
  },
)

const stub = { bytes: '#!/bin/sh\nprintf "%s@" "${0##*/} $1" >&3\n', mode: 0o755 }
const stubs = folderWith({ good: stub, tool: stub, evil: stub })

const PIECES = [
  ...['good', 'good ', 'tool ok ', 'tool ', 'ok', 'evil', ' evil', ' evil ', 'A=', 'a', '2', '-', '/dev/null'],
  ...[' ', '\t', '\n', '\\\n', ';', '&', '&&', '|', '||', ';good ', '\ngood ', '&& tool ok '],
  ...['"', "'", '\\', '#', ' #', '$', '$A', '$_', '${', '$(', '`', '(', ')', '{', '}', ',', '*', '[', ']', '!'],
  ...['<', '>', '>&', '&>', '<<', ' 2>&1', '>/dev/null', '&>/dev/null', '$(evil)', '`evil`', ';evil', "$'"],
]
const pieces = fc.array(fc.constantFrom(...PIECES), { maxLength: 4 }).map((list) => list.join(''))
const quoted = fc.tuple(fc.constantFrom('"', "'"), pieces).map(([quote, text]) => quote + text + quote)
const lines = fc
  .tuple(
    fc.constantFrom('good ', 'tool ok ', 'tool ', ''),
    fc.array(fc.oneof(pieces, quoted), { minLength: 1, maxLength: 4 }),
  )
  .map(([start, rest]) => start + rest.join(''))

/** The stubs that ran, each with its first argument, and the files that were made. */
function run(shell: string, line: string): { ran: string[]; made: string[] } {
  const cwd = folderWith()
  const { output } = spawnSync(shell, ['-c', `exec 2>&1; ${line}`], {
    cwd,
    env: { PATH: stubs, A: 'evil' },
    stdio: ['ignore', 'ignore', 'ignore', 'pipe'],
    timeout: 20_000,
  })
  return { ran: output[3].toString().split('@').slice(0, -1), made: readdirSync(cwd) }
}

test.each(['/bin/bash', '/bin/sh'])(
  'in %s, what prefixes allow runs only those programs and writes no file',
  (shell) => {
    expect(run(shell, 'good $(evil 1) > a')).toEqual({ ran: ['evil 1', 'good '], made: ['a'] })
    const allowed = lines.filter((line) => verdict(line, ['good', 'tool ok']) === 'allow')
    let runs = 0
    fc.assert(
      fc.property(allowed, (line) => {
        const { ran, made } = run(shell, line)
        runs += ran.length
        expect([...ran.filter((call) => !/^good |^tool ok$/.test(call)), ...made]).toEqual([])
      }),
      { numRuns: 400 },
    )
    expect(runs).toBeGreaterThan(300)
  },
)

test('in bash, what * allows beside a denial never runs the denied program', () => {
  const allowed = lines.filter((line) => line.includes('evil') && verdict(line, ['*'], ['evil']) === 'allow')
  fc.assert(
    fc.property(allowed, (line) => {
      expect(run('/bin/bash', line).ran.filter((call) => call.startsWith('evil'))).toEqual([])
    }),
    { numRuns: 300 },
  )
})
