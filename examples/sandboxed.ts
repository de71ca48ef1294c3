// Functions and methods that run in a sandbox, and keep their types.
import { sandboxed } from 'hutch'

const countWords = sandboxed((text: string) => {
  const counts = new Map<string, number>()
  for (const word of text.split(' ')) counts.set(word, (counts.get(word) ?? 0) + 1)
  return counts
})
const counts: Map<string, number> = await countWords('to be or not to be')
console.log(counts.get('be'))

class Inspector {
  @sandboxed({ envs: { PLACE: 'a sandbox' } })
  async describe(): Promise<string> {
    const os = await import('node:os')
    return `${os.userInfo().username} in ${process.env.PLACE}`
  }
}
console.log(await new Inspector().describe())
