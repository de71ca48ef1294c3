import { inline, plain } from '../../protocol/plain-text.js'
import type { OpenOptions } from '../../sdk/session.js'
import { interruptSignal } from '../interrupt.js'
import { openSession } from '../open.js'
import { print, printJson } from '../terminal.js'

/** Shows what an agent would find, with no model and no key. */
export async function probe({
  json,
  ...options
}: Pick<OpenOptions, 'dir' | 'include' | 'backend'> & { json?: boolean }): Promise<void> {
  const signal = interruptSignal()
  await using session = await openSession({ ...options, signal })
  const { files: sandboxFiles, commands } = session.sandbox
  const files = await sandboxFiles.list('.', { signal })
  const { stdout } = await commands.run('uname -srm; id -un; echo $(ls /sys/class/net)', { signal, timeoutMs: 600_000 })
  const [kernel, user, network = ''] = plain(stdout).split('\n')
  const interfaces = network.split(' ')
  if (json) return printJson({ sessionId: session.id, kernel, user, interfaces, files, leftOut: session.leftOut })

  print(`Session   ${session.id}\nKernel    ${kernel}\nUser      ${user}\nNetwork   ${interfaces.join(', ')}\n`)
  for (const { name, type, size } of files) {
    print(
      `${(type === 'file' ? size.toLocaleString('en') : '').padStart(12)}  ${inline(name)}${type === 'directory' ? '/' : ''}`,
    )
  }
}
