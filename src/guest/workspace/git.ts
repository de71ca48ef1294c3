// The template's git, run as `user` on the workspace's repository.
import { onAbort } from '../../protocol/deadline.js'
import { abortError, HutchError } from '../../protocol/errors.js'
import { AGENT } from '../../protocol/git/objects.js'
import type { GuestContext } from '../../protocol/schemas.js'
import { WORKSPACE } from '../../protocol/workspace.js'
import { Pipes } from '../processes/pipes.js'
import { startProcess } from '../processes/process.js'
import { shell } from '../processes/programs.js'
import { ACCOUNTS } from '../users.js'

export const GIT_FOLDER = `${WORKSPACE}/.git`

const NOT_FOUND = 127

const VARIABLES = {
  GIT_DIR: GIT_FOLDER,
  ...{ GIT_AUTHOR_NAME: AGENT.name, GIT_AUTHOR_EMAIL: AGENT.email },
  ...{ GIT_COMMITTER_NAME: AGENT.name, GIT_COMMITTER_EMAIL: AGENT.email },
}

export interface Entry {
  mode: string
  id: string
}

/** A path that differs between two trees. */
export interface Difference {
  /** In Latin-1, which keeps any bytes. */
  name: string
  before: Entry | null
  after: Entry | null
}

export class Git {
  constructor(private readonly signal: AbortSignal) {}

  /** `args` is shell, and must hold nothing but Hutch's own words and object ids. */
  async run(args: string, input = '', envs: Record<string, string> = {}): Promise<Buffer> {
    const chunks = { stdout: [] as Buffer[], stderr: [] as Buffer[] }
    const pipes = Pipes.standard(ACCOUNTS.user, { stdin: true }, (name, bytes) => void chunks[name].push(bytes))
    const argv = shell(`exec git -c core.fsmonitor=false -c core.hooksPath=/dev/null ${args}`)
    const options = { user: 'user', cwd: WORKSPACE, envs: { ...VARIABLES, ...envs }, timeoutMs: 0 }
    const process = await startProcess(argv, pipes, options)
    using _ = onAbort(this.signal, process.kill)
    // If it stops reading, its exit says why.
    pipes.write(Buffer.from(input, 'latin1')).then(
      () => pipes.endInput(),
      () => {},
    )
    const { exitCode } = await process.exit
    if (this.signal.aborted) throw abortError(this.signal)
    if (exitCode === 0) return Buffer.concat(chunks.stdout)
    const complaint = `${Buffer.concat(chunks.stderr)}`.trim().split('\n')[0] || `git exited with code ${exitCode}`
    throw new HutchError(exitCode === NOT_FOUND ? 'missing_dependency' : 'io_error', complaint, 'Check its repository.')
  }

  async lines(args: string, input?: string, envs?: Record<string, string>): Promise<string[]> {
    return `${await this.run(args, input, envs)}`.split('\n').slice(0, -1)
  }

  /** The commits that came from the owner, oldest first. A copy that names none was given a single root. */
  async tips({ tips }: GuestContext): Promise<string[]> {
    return tips ?? (await this.lines('rev-list --max-parents=0 HEAD')).slice(-1)
  }

  /** For each line, a commit and perhaps what to take for its parent: what the commit changes. */
  async differences(lines: string[]): Promise<Difference[][]> {
    const input = lines.map((line) => `${line}\n`).join('')
    const output = await this.run('diff-tree --stdin -r -z --raw --root --always --no-renames --no-abbrev', input)
    const fields = output.toString('latin1').split('\0').slice(0, -1)
    const all: Difference[][] = []
    for (let at = 0; at < fields.length; at++) {
      const [, ...words] = /^:(\d+) (\d+) (\w+) (\w+) /.exec(fields[at] ?? '') ?? []
      const side = (mode = '', id = ''): Entry | null => (Number(mode) ? { mode, id } : null)
      if (words.length === 0) all.push([])
      else
        all
          .at(-1)
          ?.push({ name: fields[++at] ?? '', before: side(words[0], words[2]), after: side(words[1], words[3]) })
    }
    if (all.length === lines.length) return all
    throw new HutchError('io_error', 'A commit is missing from its repository.', 'Check its repository.')
  }

  async sizes(ids: string[]): Promise<Map<string, number>> {
    const lines = await this.lines('cat-file --batch-check', requestFor(ids))
    return new Map(lines.map((line) => [line.split(' ')[0] ?? '', sizeIn(line)]))
  }

  /** In one call, since starting git is slow under emulation. The caller sees to it that they fit in memory. */
  async read(ids: string[]): Promise<Map<string, Buffer>> {
    const contents = new Map<string, Buffer>()
    const output = ids.length > 0 ? await this.run('cat-file --batch', requestFor(ids)) : Buffer.alloc(0)
    for (let at = 0; at < output.length; ) {
      const start = output.indexOf('\n', at) + 1
      const line = output.toString('latin1', at, start - 1)
      at = start + sizeIn(line) + 1
      contents.set(line.split(' ')[0] ?? '', output.subarray(start, at - 1))
    }
    return contents
  }
}

const requestFor = (ids: string[]): string => [...new Set(ids)].map((id) => `${id}\n`).join('')

function sizeIn(line: string): number {
  const size = Number(line.split(' ')[2])
  if (Number.isNaN(size)) throw new HutchError('io_error', `git says: ${line}`, 'Check its repository.')
  return size
}

/** Why git could not do its part. A template that has none has nothing to tell. */
export function troubleOf(thrown: unknown): string | undefined {
  const { code, message } = HutchError.from(thrown)
  return code === 'missing_dependency' ? undefined : message.slice(0, 1000).toWellFormed()
}
