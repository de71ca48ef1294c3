// Preloaded into a daemon. Once the file CRASH_AFTER holds a number, it is killed after that many changes to its folders.
import fs from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'

let steps = 0
for (const name of ['mkdirSync', 'copyFileSync', 'writeFileSync', 'renameSync', 'linkSync']) {
  const original = fs[name]
  fs[name] = (...args) => {
    const result = original(...args)
    const isArmed = `${args[0]}`.includes('/sandboxes/') && fs.existsSync(process.env.CRASH_AFTER)
    if (isArmed && ++steps === Number(fs.readFileSync(process.env.CRASH_AFTER, 'utf8')))
      process.kill(process.pid, 'SIGKILL')
    return result
  }
}
syncBuiltinESMExports()
