import { inline, plain } from '../../protocol/plain-text.js'
import { Session } from '../../sdk/session.js'
import type { OpenOptions } from '../../sdk/session-options.js'
import { interruptSignal } from '../interrupt.js'
import { openSession } from '../open.js'
import { print, printJson } from '../terminal.js'

const LOOK_AROUND = 'uname -srm; id -un; echo $(tail -n +3 /proc/net/dev | cut -d: -f1)'

type ProbeFlags = Pick<OpenOptions, 'dir' | 'include' | 'backend'> & { json?: boolean }

/** Shows what an agent would find, with no model and no key. It leaves no session behind. */
export async function probe({ json, ...options }: ProbeFlags): Promise<void> {
  const signal = interruptSignal()
  const session = await openSession({ ...options, signal })
  try {
    const files = await session.sandbox.files.list('.', { signal })
    const { stdout } = await session.sandbox.commands.run(LOOK_AROUND, { signal })
    const [kernel, user, network = ''] = plain(stdout).split('\n')
    if (json) return printJson({ kernel, user, interfaces: network.split(' '), files, leftOut: session.leftOut })

    print(`Kernel    ${kernel}\nUser      ${user}\nNetwork   ${network}\n`)
    for (const { name, type, size } of files) {
      const bytes = type === 'file' ? size.toLocaleString('en') : ''
      print(`${bytes.padStart(12)}  ${inline(name)}${type === 'directory' ? '/' : ''}`)
    }
  } finally {
    await session.close()
    await Session.remove(session.id)
  }
}
