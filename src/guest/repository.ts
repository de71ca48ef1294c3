// The workspace gets a repository of its own with one commit, so that `git status` and `git diff` work for the model.
// It is a convenience: the host's diff never depends on it, and a template without git does without.
import { existsSync, mkdirSync } from 'node:fs'
import { WORKSPACE } from '../protocol/workspace.js'
import { runProcess, shell } from './processes.js'
import { ACCOUNTS, asUser } from './users.js'

const TIMEOUT_MS = 10 * 60 * 1000

/** The repository is built here and then moved in. While this folder exists, that is still to be done. */
const PENDING = `${ACCOUNTS.user.home}/.new-repository`

// Nothing is compressed and all goes into one pack, because zlib and small files are both slow under emulation.
const CREATE = `
export GIT_DIR=${PENDING} GIT_WORK_TREE=.
rm -rf "$GIT_DIR"/*
git init -q --template= --initial-branch=main &&
  printf '[user]\\nname = Hutch agent\\nemail = agent@hutch.invalid\\n' > "$GIT_DIR/config" &&
  git -c core.compression=0 -c core.bigFileThreshold=1 add --all --force &&
  git -c maintenance.auto=false commit -q --allow-empty -m 'The folder as it was copied in' &&
  exec mv -T "$GIT_DIR" .git
rm -rf "$GIT_DIR"
`

export function requestRepository(): void {
  asUser(() => mkdirSync(PENDING))
}

/** Makes the repository if one was requested, also if the sandbox was stopped halfway through that. */
export async function finishRepository(): Promise<void> {
  if (existsSync(PENDING)) await runProcess(shell(CREATE), { timeoutMs: TIMEOUT_MS })
}

/** Files that git tracks although an ignore rule covers them: those added with `--force`. */
export async function forcedPaths(signal: AbortSignal): Promise<string[]> {
  if (!existsSync(`${WORKSPACE}/.git`)) return []
  const chunks: Buffer[] = []
  await runProcess(shell('exec git -c core.fsmonitor=false ls-files -z --cached --ignored --exclude-standard'), {
    timeoutMs: TIMEOUT_MS,
    signal,
    onOutput: (stream, bytes) => void (stream === 'stdout' && chunks.push(bytes)),
  })
  return Buffer.concat(chunks).toString().split('\0').slice(0, -1)
}
