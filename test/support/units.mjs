// Reads a unit as systemd does. Run as a program, it stands in for `systemctl --user`, with its state in $STATE.
import { spawn } from 'node:child_process'
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'

const wordsOf = (line) =>
  line.match(/"(\\.|[^"\\])*"|\S+/g).map((word) =>
    word
      .replace(/^"(.*)"$/, '$1')
      .replace(/\\(?:u(.{4})|(.))/g, (_, code, one) => one ?? String.fromCharCode(Number.parseInt(code, 16)))
      .replace(/%(.?)/g, (_, next) => (next === '%' ? '%' : '<a specifier>')),
  )

export function parseUnit(text) {
  const values = (key) => [...text.matchAll(new RegExp(`^${key}=(.*)`, 'gm'))].flatMap(([, line]) => wordsOf(line))
  const [program, ...args] = values('ExecStart')
  return {
    argv: [program, ...args.map((arg) => arg.replace(/\$(.?)/g, (_, next) => (next === '$' ? '$' : '<a variable>')))],
    env: Object.fromEntries(values('Environment').map((pair) => /^(\w+)=(.*)$/s.exec(pair).slice(1))),
  }
}

async function systemctl([verb, unit = '']) {
  const stateOf = (kind) => join(process.env.STATE, `${basename(unit)}.${kind}`)
  const pid = existsSync(stateOf('pid')) ? Number(readFileSync(stateOf('pid'), 'utf8')) : 0
  const isAlive = () => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('cli.js\0serve')
    } catch {
      return false
    }
  }
  if (verb === 'enable') writeFileSync(stateOf('enabled'), unit)
  if (verb === 'disable') rmSync(stateOf('enabled'))
  if (['stop', 'restart'].includes(verb) && isAlive()) {
    process.kill(pid)
    while (isAlive()) await sleep(10)
  }
  // The bot would call Telegram.
  if (['start', 'restart'].includes(verb) && unit.includes('daemon') && !isAlive()) {
    const { argv, env } = parseUnit(readFileSync(readFileSync(stateOf('enabled'), 'utf8'), 'utf8'))
    const child = spawn(argv[0], argv.slice(1), { env, cwd: '/', detached: true, stdio: 'ignore' })
    writeFileSync(stateOf('pid'), `${child.pid}`)
    child.unref()
  }
  if (verb === 'show') {
    console.log(
      isAlive()
        ? `ActiveState=active\nSubState=running\nMainPID=${pid}`
        : 'ActiveState=inactive\nSubState=dead\nMainPID=0',
    )
    console.log(`UnitFileState=${existsSync(stateOf('enabled')) ? 'enabled' : 'disabled'}`)
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  await systemctl(process.argv.slice(2).filter((word) => !word.startsWith('--')))
