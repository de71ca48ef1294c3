import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Ghost } from 'hutch'
import type { Home } from './hutch.js'
import { turn } from './hutch.js'

export const reach = (home: Home, env = {}) => ({ clientEnv: { ...home.env, ...env }, onProgress() {} })

export const spawn = (home: Home, name: string, options = {}): Promise<Ghost> =>
  Ghost.spawn(name, { ...reach(home), ...options })

/** Follows a message to the end of its turn, as `turn` does in a session. */
export const talk = (ghost: Ghost, text: string, options = {}) => turn({ turn: ghost.talk.bind(ghost) }, text, options)

export const follow = (ghost: Ghost, id: string, options = {}) =>
  turn({ turn: ghost.messages.follow.bind(ghost.messages) }, id, options)

/** A vault as its owner has it on the host. */
export function vaultOf(home: Home, name: string) {
  const folder = join(home.folder, 'ghosts', name, 'vault')
  return {
    folder,
    git: (...args: string[]) => execFileSync('git', args, { cwd: folder, encoding: 'utf8' }).trim(),
    read: (path: string) => readFileSync(join(folder, path), 'utf8'),
    write: (path: string, text: string | Buffer) => writeFileSync(join(folder, path), text),
  }
}

export const shell = (command: string) => ({ calls: [['run_command', { command }]] })
export const use = (name: string, input: object) => ({ calls: [[name, input]] })
export const DONE = { text: 'Done.' }
