// From the steps of an E2B template to the instructions of a Dockerfile.
import * as z from 'zod'
import { USER_HOME, USER_ID } from '../../../protocol/workspace.js'
import { USER_LABEL } from '../../../templates/definition.js'
import type { Line } from '../../../templates/dockerfile/lines.js'
import { homeOf } from '../envd/paths.js'

export const stepSchema = z.object({
  type: z.enum(['COPY', 'ENV', 'RUN', 'WORKDIR', 'USER']),
  args: z.array(z.string().max(100_000)).min(1).max(2000),
  force: z.boolean().optional(),
  filesHash: z.string().max(128).optional(),
})
export type Step = z.output<typeof stepSchema>

/** What a template is built on, and as whom and where its first step runs. */
export interface Base {
  name: string
  user: string
  cwd: string
  /** An image, which has yet to be given E2B's user. */
  isForeign: boolean
}

type Instruction = [keyword: string, text: string]

/** A login, for what earlier steps put in a profile. It would lose the PATH that ENV set. */
export const SHELL = [
  '/bin/sh',
  '-c',
  `[ -x /bin/bash ] || exec /bin/sh -c "$0"; exec /bin/bash -lc 'PATH=$1:$PATH; shift; eval "$0"' "$0" "$PATH"`,
]

const maySudo = (user: string): string =>
  `mkdir -p /etc/sudoers.d && echo '${user} ALL=(ALL:ALL) NOPASSWD: ALL' > /etc/sudoers.d/e2b-${user.replaceAll('.', '-')}`

const ADD_USER = [
  `grep -q '^user:' /etc/passwd || echo 'user:x:${USER_ID}:${USER_ID}::${USER_HOME}:/bin/sh' >> /etc/passwd`,
  `grep -q '^user:' /etc/group || echo 'user:x:${USER_ID}:' >> /etc/group`,
  `mkdir -p ${USER_HOME} && chown ${USER_ID}:${USER_ID} ${USER_HOME} && ${maySudo('user')}`,
].join('\n')

/** Quoted so that nothing in it is expanded. */
const literal = (text: string): string => `"${text.replace(/["\\$]/g, '\\$&')}"`

/** The files of step n are in the folder n of the context. */
export function* linesFor(base: Base, steps: Step[]): Generator<Line> {
  let { user } = base
  // Until a step names one, the working folder is the home of whoever the user is.
  let isAtHome = base.cwd === homeOf(user)
  const as = (other: string, script: string): Instruction[] =>
    other === user
      ? [['RUN', script]]
      : [
          ['USER', literal(other)],
          ['RUN', script],
          ['USER', literal(user)],
        ]

  const opening: Instruction[] = [
    ['FROM', literal(base.name)],
    ['SHELL', JSON.stringify(SHELL)],
    ...(base.isForeign
      ? ([
          ['LABEL', `${USER_LABEL}=user`],
          ['USER', 'root'],
          ['RUN', ADD_USER],
        ] as Instruction[])
      : []),
    ['USER', literal(user)],
    ['WORKDIR', literal(base.cwd)],
  ]
  yield* placed('The base image', opening)

  const translations: Record<Step['type'], (args: string[], index: number) => Instruction[]> = {
    RUN: ([script = '', other]) => as(other || user, script),
    // A value may name earlier variables.
    ENV: (args) =>
      args.flatMap((name, at): Instruction[] =>
        at % 2 ? [] : [['ENV', `${literal(name)}="${args[at + 1]?.replace(/["\\]/g, '\\$&') ?? ''}"`]],
      ),
    WORKDIR([folder = '']) {
      isAtHome = false
      return [['WORKDIR', literal(folder)]]
    },
    USER([name = '']) {
      const isNew = /^[a-z_][\w.-]*$/i.test(name) && !['root', 'user'].includes(name)
      const add = `id ${name} >/dev/null 2>&1 || useradd -m ${name} || adduser -D ${name} && ${maySudo(name)}`
      const before = isNew ? as('root', add) : []
      user = name
      return [
        ...before,
        ['USER', literal(name)],
        ...(isAtHome ? [['WORKDIR', literal(homeOf(name))] as Instruction] : []),
      ]
    },
    COPY([, destination = '', owner, mode], index) {
      const flags = [`--chown=${literal(owner || user)}`, ...(mode ? [`--chmod=${literal(mode)}`] : [])]
      return [['COPY', `${flags.join(' ')} ${index}/* ${literal(destination)}`]]
    },
  }
  for (const [index, { type, args }] of steps.entries())
    yield* placed(`Step ${index + 1}`, translations[type](args, index))
}

const placed = (place: string, instructions: Instruction[]): Line[] =>
  instructions.map(([keyword, text]) => ({ place, keyword, text, heredocs: [], escaper: '\\' }))
