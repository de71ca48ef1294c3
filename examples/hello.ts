// A sandbox in three lines.
import { Sandbox } from 'hutch'

await using sandbox = await Sandbox.create()
const { text } = await sandbox.runCode('sum(range(10))')
console.log(text)
