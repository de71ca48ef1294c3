// What a template's three files mean, before anything is run.
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { HutchError } from '../../src/protocol/errors.js'
import { decodeSaved } from '../../src/protocol/saved-text.js'
import { templateSpecSchema } from '../../src/protocol/template-api.js'
import { YamlFile } from '../../src/protocol/yaml-file.js'
import { parseConfig } from '../../src/sdk/repository/config.js'
import { DockerIgnore } from '../../src/sdk/template/dockerignore.js'
import { daemonOf, EMPTY } from '../../src/templates/definition.js'
import { parseDockerfile } from '../../src/templates/dockerfile/parse.js'
import { Settings } from '../../src/templates/dockerfile/settings.js'

const instructionsOf = (text: string) => parseDockerfile(text, 'Dockerfile').stages.at(-1).instructions

function settingsOf(text: string, { given = {}, image = {} } = {}): Settings {
  const settings = new Settings({ ...EMPTY, image: { ...EMPTY.image, ...image } }, { given, global: {} })
  for (const instruction of instructionsOf(`FROM base\n${text}`)) settings.apply(instruction)
  return settings
}

describe('a Dockerfile', () => {
  test.each([
    ['FROM base\n\nVOLUME /data', 'line 3: the instruction VOLUME is not supported'],
    ['FROM base\nRUN a \\\n b\nhealthcheck CMD true', 'line 4: the instruction HEALTHCHECK is not supported'],
    ['FROM base\nONBUILD RUN true', 'line 2: the instruction ONBUILD is not supported'],
    ['FROM base\nSTOPSIGNAL 9', 'line 2: the instruction STOPSIGNAL is not supported'],
    ['FROM base\nconstructor x', 'line 2: the instruction CONSTRUCTOR is not supported'],
    ['FROM base\nRUN --mount=type=cache,target=/x true', 'line 2: RUN --mount is not supported'],
    ['FROM base\nCOPY --chown a b', 'line 2: --chown has no value'],
    ['FROM base\nCOPY a', 'line 2: COPY needs a source and a destination'],
    ['FROM base\nRUN <<EOF\ntrue', 'line 2: the heredoc EOF never ends'],
    ['FROM base\nSHELL bash -c', 'line 2: SHELL needs a list'],
    ['FROM base\nENV A=1 B', 'line 2: ENV has "B" where it needs NAME=value'],
    ['FROM base a b', 'line 1: FROM needs an image'],
    ['FROM base AS a\nFROM base as A', 'line 2: there is a stage "a" already'],
    ['RUN true', 'line 1: RUN comes before any FROM'],
    ['# nothing', 'there is no FROM'],
    [`FROM base\n${'RUN true\n'.repeat(1000)}`, 'line 1001: there are more than 1000 instructions'],
  ])('is refused by name and line: %#', (text, message) => {
    expect(() => parseDockerfile(text, 'Dockerfile')).toThrow(message)
  })

  test('reads the same with a BOM, CRLF, UTF-16, lower case, indents, and spaces after a backslash', () => {
    const plain = 'FROM base\nRUN a \\\n  && b\nRUN <<EOF\nc\nEOF\n'
    const untidy = '\ufeff  from base \r\n\trun a \\  \r\n# why\r\n\r\n  && b\r\nRun <<EOF\r\nc\r\nEOF \r\n'
    const meaning = (bytes: Buffer) =>
      instructionsOf(decodeSaved(bytes)).map(({ keyword, rest, heredocs }) => [keyword, rest, heredocs[0]?.body])
    const expected = [
      ['RUN', 'a   && b', undefined],
      ['RUN', '<<EOF', 'c\n'],
    ]
    for (const bytes of [Buffer.from(plain), Buffer.from(untidy), Buffer.from(untidy, 'utf16le')])
      expect(meaning(bytes)).toEqual(expected)
  })

  test('has a heredoc only where a shell would see one', () => {
    const text = `FROM base\nRUN echo "a <<EOF" '<<EOF' $((1<<x)) <<<EOF\nRUN cat <<A <<-"B"\n# a\nA\n\tb\n\tB\nUSER x`
    expect(instructionsOf(text).map(({ heredocs }) => heredocs)).toMatchObject([
      [],
      [
        { body: '# a\n', isLiteral: false },
        { body: 'b\n', isLiteral: true },
      ],
      [],
    ])
  })

  test('has a literal heredoc after a backslash', () => {
    expect(instructionsOf('FROM base\nRUN cat <<\\EOF > a\n$b\nEOF')).toMatchObject([
      { heredocs: [{ name: 'EOF', body: '$b\n', isLiteral: true }] },
    ])
  })

  test('may name a backtick as its escape', () => {
    const [{ rest }] = instructionsOf('# escape=`\nFROM base\nRUN a\\ `\nb')
    expect(rest).toBe('a\\ b')
  })

  test('gives a result or a message, whatever it holds', () => {
    const piece = fc.constantFrom(
      ...'ENV ARG RUN EXPOSE USER LABEL CMD a = $ { {A } :- # % " \' \\ << [ ] --'.split(' '),
    )
    const line = fc.array(fc.oneof(piece, fc.constant(' '), fc.constant('\n'))).map((pieces) => pieces.join(''))
    const outcome = (text: string) => {
      try {
        return settingsOf(text) instanceof Settings
      } catch (error) {
        return error instanceof HutchError && /^Dockerfile, line \d+: /.test(error.message)
      }
    }
    fc.assert(
      fc.property(fc.constantFrom('ENV', 'ARG', 'WORKDIR', 'CMD'), line, (keyword, rest) => {
        expect(outcome(`${keyword} ${rest}`)).toBe(true)
      }),
      { numRuns: 1000 },
    )
  })
})

describe('its settings', () => {
  const $ = '$'
  test.each([
    [`"a $X" `, 'a x.tar.gz'],
    [`'$X'\\ \\$X`, '$X $X'],
    [`${$}{NONE:-"a b"}${$}{X:+c}${$}{EMPTY-d}${$}{EMPTY:-e}`, 'a bce'],
    [`${$}{X%.*},${$}{X%%.*},${$}{X#*.},${$}{X##*.}`, 'x.tar,x,tar.gz,gz'],
    ['$constructor', ''],
    ['$PATH:/opt', '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt'],
  ])('expand %s', (word, value) => {
    expect(settingsOf(`ENV X=x.tar.gz EMPTY=\nENV Y=${word}`).image.env.Y).toBe(value)
  })

  test('an ARG is seen by steps, loses to ENV, and is not kept', () => {
    const text = 'ARG A=1 B=2 C\nENV B=3 D=$A\nENV OLD two words'
    const { variables, image } = settingsOf(text, { given: { A: 'given', UNDECLARED: 'x' } })
    expect(image.env).toEqual({ B: '3', D: 'given', OLD: 'two words' })
    expect(variables).toEqual({ A: 'given', ...image.env })
  })

  test('a value cannot double without end', () => {
    expect(() => settingsOf(`ENV A=aaaa\n${'ENV A=$A$A\n'.repeat(40)}`)).toThrow('has over 100000 characters')
  })

  test('WORKDIR, USER, EXPOSE, SHELL, CMD and ENTRYPOINT say what starts, where and as whom', () => {
    const text = 'WORKDIR /a\nWORKDIR b/../c\nUSER www:1\nEXPOSE 80/tcp 53/UDP 81\nSHELL ["bash", "-ec"]\nCMD serve $X'
    expect(daemonOf(settingsOf(`${text}\nENTRYPOINT ["init", "--"]`).definition)).toMatchObject({
      start: ['init', '--', 'bash', '-ec', 'serve $X'],
      ports: [80, 81],
      user: 'www:1',
      cwd: '/a/c',
    })
  })

  test("an image's own CMD starts only if it is a server, and not under another ENTRYPOINT", () => {
    const startOf = (text: string, serves: boolean) =>
      daemonOf(settingsOf(text, { image: { cmd: ['old'], serves } }).definition)?.start
    expect([startOf('', false), startOf('', true), startOf('ENTRYPOINT ["new"]', true)]).toEqual([
      undefined,
      ['old'],
      ['new'],
    ])
  })
})

test.each([
  ['node_modules', ['node_modules/a/b'], ['lib/node_modules/a']],
  ['**/*.log', ['a.log', 'x/y/a.log'], ['a.logs']],
  [' /build/ \n# dist', ['build/a'], ['dist', '# dist']],
  ['*\n!src\nsrc/*.tmp', ['a', 'src/a.tmp'], ['src/a', 'src/b/a.tmp']],
  ['docs\n!docs/keep/*.md', ['docs/a.md'], ['docs/keep/a.md']],
  ['temp?\n[a-c].txt', ['temp1', 'b.txt'], ['temp', 'd.txt']],
])('.dockerignore: %j', (text, excluded, included) => {
  const ignore = new DockerIgnore(text)
  expect([...excluded, ...included].filter((path) => ignore.excludes(path))).toEqual(excluded)
})

describe('template.yaml', () => {
  const specOf = (text: string) =>
    new YamlFile('template.yaml', text, '').withVariables().withCommands().parse(templateSpecSchema)

  test('takes what people write', () => {
    const text = `environment: { V: 1.10, ON: true }\nports: 80\ncapabilities: [Read-only files]
commands:\n  wait:\n    run: [sleep, {seconds}, 5]\n    args: { seconds: Integer }`
    expect(specOf(text)).toMatchObject({
      env: { V: '1.10', ON: 'true' },
      ports: [80],
      capabilities: ['readOnlyFiles'],
      commands: { wait: { run: ['sleep', '{seconds}', '5'], args: { seconds: { type: 'integer' } } } },
    })
  })

  test('keeps words that look like numbers as they are written', () => {
    const text = 'start: [serve, 3.10, 1e3, True]\ncommands: { a: { run: [chmod, 0755, ~], user: 33 } }'
    expect(specOf(text)).toMatchObject({
      start: ['serve', '3.10', '1e3', 'True'],
      commands: { a: { run: ['chmod', '0755', '~'], user: '33' } },
    })
    expect(specOf('start: false\ncommands:')).toEqual({ start: false, commands: {} })
  })

  test.each([
    ['```yaml\nname: a\n```', /line 1: .*is a Markdown fence/],
    ['name: a\nports:\u00a080\nstart: b', /line 2: .*has a no-break space/],
    ['resources:\n  cpus:\u00a02', 'Line 2 has a no-break space'],
    ['name: a\nstrat: x', 'line 2: strat is not a setting'],
    ['ports:\n  - 80\n  - http', 'line 3: ports.1'],
    ['capabilities: [network]', 'line 1: capabilities.0'],
    ['commands:\n  a:\n    run: ls | wc', 'line 3: commands.a.run: must be a list of words'],
    ['commands:\n  a:\n    run: [ls, "{b}"]', 'has {b}, which is not one of args'],
    ['commands:\n  a:\n    run: ["{b}"]\n    args: { b: string }', 'must name its program itself'],
    ['commands:\n  a:\n    run: [sh, -ec, "ls {b}"]\n    args: { b: string }', 'inside a script'],
    ['commands:\n  a:\n    run: [ls, "{b}"]\n    args: { b: { type: integer, enum: ["1"] } }', 'b.enum: is for a text'],
    ['commands:\n  a:\n    run: [ls, "{b}"]\n    args: { b: { flag: -l } }', 'b.flag: needs "type: boolean"'],
  ])('names the line of a mistake: %j', (text, message) => {
    expect(() => specOf(text)).toThrow(message)
  })
})

describe('.hutch/config.yaml', () => {
  const setUpOf = (text: string) => parseConfig({ name: 'config.yaml', text }).setup?.command

  test('has a set-up of one line, of several, or of none', () => {
    const texts = ['setup: a', 'setup: [a, true]', 'setup: { command: [a, b] }', 'setup:\n  # - a']
    expect(texts.map(setUpOf)).toEqual(['a', 'a\ntrue', 'a\nb', undefined])
  })

  test('refuses a line of a set-up that YAML took for a map', () => {
    expect(() => setUpOf('setup:\n  - a\n  - echo step: two')).toThrow(/setup.command.1: .*Put it in quotes/)
  })
})
