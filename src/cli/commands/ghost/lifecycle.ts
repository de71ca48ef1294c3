import { HutchError } from '../../../protocol/errors.js'
import { inline } from '../../../protocol/plain-text.js'
import { Ghost } from '../../../sdk/ghost/ghost.js'
import { PROGRAM, print, printJson, reportFailure, say, showProgress } from '../../terminal.js'
import { connect, type Flags } from './connect.js'

const DONE = {
  pause: () => 'is paused. A message, a schedule or urgent mail wakes it.',
  kill: (name: string) => `is stopped, with its vault committed. Only this wakes it: ${PROGRAM} ghost wake ${name}`,
  wake: () => 'is awake.',
}

export async function change(verb: keyof typeof DONE, names: string[], { json }: Flags): Promise<void> {
  await forEach(names, async (name) => {
    const info = await (await connect(name))[verb]()
    if (json) printJson(info)
    else
      print(
        `${info.name} ${verb === 'pause' && info.state === 'killed' ? DONE.kill(info.name) : DONE[verb](info.name)}`,
      )
  })
}

export async function upgrade(names: string[], { json }: Flags): Promise<void> {
  let count = 0
  for await (const result of Ghost.upgrade({ names: names.length > 0 ? names : undefined, onProgress: showProgress })) {
    const { name, error } = result
    count += 1
    if (json) printJson(result)
    else if (!error) print(`${inline(name)} is upgraded.`)
    else reportFailure(HutchError.fromJSON({ ...error, message: `${name} is not upgraded. ${error.message}` }))
    if (error) process.exitCode = 1
  }
  if (count === 0 && !json) say('There are no ghosts yet.')
}

export async function remove(names: string[], { purge, json }: Flags & { purge?: boolean }): Promise<void> {
  await forEach(names, async (name) => {
    if (purge) {
      await Ghost.purge(name)
      return json ? printJson({ purged: name }) : print(`${inline(name)} is deleted for good.`)
    }
    const removed = await (await connect(name)).remove()
    if (json) return printJson(removed)
    print(`${removed.name} is in the trash.`)
    say(`Restore  ${PROGRAM} ghost restore ${removed.name}`)
    say(`Delete   ${PROGRAM} ghost rm --purge ${removed.name}`)
  })
}

export async function restore(name: string, { as, json }: Flags & { as?: string }): Promise<void> {
  const info = await (await Ghost.restore(name, { as })).info()
  if (json) printJson(info)
  else print(`${info.name} is back.`)
}

/** Goes on after a failure. */
async function forEach(names: string[], work: (name: string) => Promise<void>): Promise<void> {
  for (const name of names) await work(name).catch(reportFailure)
}
