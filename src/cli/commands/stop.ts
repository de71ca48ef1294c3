import { Host } from '../../sdk/host.js'
import { print, printJson } from '../terminal.js'

export async function stop({ json }: { json?: boolean }): Promise<void> {
  const stopped = await new Host().stop()
  if (json) printJson({ stopped })
  else print(stopped ? 'The daemon has stopped.' : 'The daemon was not running.')
}
