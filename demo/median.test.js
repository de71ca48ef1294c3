import { median } from './median.js'

const cases = [
  { numbers: [3, 1, 2], expected: 2 },
  { numbers: [4, 1, 3, 2], expected: 2.5 },
  { numbers: [10, 9, 100], expected: 10 },
]

for (const { numbers, expected } of cases) {
  const actual = median(numbers)
  if (actual === expected) console.log(`ok    median of ${numbers} is ${expected}`)
  else {
    console.log(`FAIL  median of ${numbers} is ${expected}, not ${actual}`)
    process.exitCode = 1
  }
}
