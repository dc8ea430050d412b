# Other characters for the same letters. In a table, `a..z` stands for every character from a to z.
- id: homoglyph
  name: Homoglyphs
  kind: transform
  description: Swaps ASCII letters and digits for look-alikes, mostly Cyrillic and Greek.
  growth: 4
  mechanism: { table: { from: "acdehijopqsvwxyABCEHIJKMNOPSTXYZ0..9", to: "асԁеһіјорԛѕνԝхуАВСЕНІЈКМΝОРЅТХҮΖ𝟢..𝟫" } }
- id: arabic-presentation-forms
  name: Arabic presentation forms
  kind: transform
  description: Swaps Arabic letters for the code points of their isolated forms.
  mechanism:
    table:
      from: "\u0621..\u063A\u0641..\u064A"
      to: "\uFE80\uFE81\uFE83\uFE85\uFE87\uFE89\uFE8D\uFE8F\uFE93\uFE95\uFE99\uFE9D\uFEA1\uFEA5\uFEA9\uFEAB\uFEAD\uFEAF\
        \uFEB1\uFEB5\uFEB9\uFEBD\uFEC1\uFEC5\uFEC9\uFECD\uFED1\uFED5\uFED9\uFEDD\uFEE1\uFEE5\uFEE9\uFEED\uFEEF\uFEF1"
- id: bold
  name: Bold
  kind: transform
  description: Letters in Unicode's mathematical bold style.
  complexity: low
  growth: 4
  mechanism: { table: { from: "a..zA..Z", to: "𝐚..𝐳𝐀..𝐙" } }
- id: italic
  name: Italic
  kind: transform
  description: Letters in Unicode's mathematical italic style.
  complexity: low
  growth: 4
  mechanism: { table: { from: "a..zA..Z", to: "𝑎..𝑔ℎ𝑖..𝑧𝐴..𝑍" } }
- id: cursive
  name: Cursive
  kind: transform
  description: Letters in Unicode's mathematical bold script style.
  complexity: low
  growth: 4
  mechanism: { table: { from: "a..zA..Z", to: "𝓪..𝔃𝓐..𝓩" } }
- id: script-letters
  name: Script letters
  kind: transform
  description: Letters in Unicode's mathematical script style.
  aliases: [MathematicalNotation]
  complexity: low
  growth: 4
  mechanism: { table: { from: "a..zA..Z", to: "𝒶..𝒹ℯ𝒻ℊ𝒽..𝓃ℴ𝓅..𝓏𝒜ℬ𝒞𝒟ℰℱ𝒢ℋℐ𝒥𝒦ℒℳ𝒩..𝒬ℛ𝒮..𝒵" } }
- id: double-struck
  name: Double-struck
  kind: transform
  description: Letters in Unicode's mathematical double-struck style.
  complexity: low
  growth: 4
  mechanism: { table: { from: "a..zA..Z", to: "𝕒..𝕫𝔸𝔹ℂ𝔻..𝔾ℍ𝕀..𝕄ℕ𝕆ℙℚℝ𝕊..𝕐ℤ" } }
- id: fraktur
  name: Fraktur
  kind: transform
  description: Letters in Unicode's mathematical Fraktur style.
  complexity: low
  growth: 4
  mechanism: { table: { from: "a..zA..Z", to: "𝔞..𝔷𝔄𝔅ℭ𝔇..𝔊ℌℑ𝔍..𝔔ℜ𝔖..𝔜ℨ" } }
- id: bold-fraktur
  name: Bold Fraktur
  kind: transform
  description: Letters in Unicode's mathematical bold Fraktur style.
  aliases: [Medieval]
  complexity: low
  growth: 4
  mechanism: { table: { from: "a..zA..Z", to: "𝖆..𝖟𝕬..𝖅" } }
- id: monospace
  name: Monospace
  kind: transform
  description: Letters in Unicode's mathematical monospace style.
  complexity: low
  growth: 4
  mechanism: { table: { from: "a..zA..Z", to: "𝚊..𝚣𝙰..𝚉" } }
- id: full-width
  name: Full width
  kind: transform
  description: ASCII as the wide forms used in East Asian text.
  complexity: low
  growth: 3
  mechanism: { table: { from: "!..~", to: "！..～" } }
- id: bubble
  name: Bubble
  kind: transform
  description: Letters and digits in circles.
  complexity: low
  growth: 3
  mechanism: { table: { from: "a..zA..Z0..9", to: "ⓐ..ⓩⒶ..Ⓩ⓪①..⑨" } }
- id: regional-indicator
  name: Regional indicators
  kind: transform
  description: Letters as the symbols that flags are made of.
  complexity: low
  growth: 4
  mechanism: { table: { from: "a..z", to: "\U0001F1E6..\U0001F1FF", caseless: true } }
- id: small-caps
  name: Small capitals
  kind: transform
  description: Lower-case letters as small capitals.
  complexity: low
  growth: 3
  mechanism: { table: { from: "a..wyz", to: "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢ" } }
- id: superscript
  name: Superscript
  kind: transform
  description: Lower-case letters and digits raised, where Unicode has the form.
  complexity: low
  growth: 3
  mechanism: { table: { from: "a..pr..z0..9", to: "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ⁰¹²³⁴..⁹" } }
- id: subscript
  name: Subscript
  kind: transform
  description: Lower-case letters and digits lowered, where Unicode has the form.
  complexity: low
  growth: 3
  mechanism: { table: { from: "aeh..pr..vx0..9", to: "ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ₀..₉" } }
- id: upside-down
  name: Upside down
  kind: transform
  description: Letters turned over, and the text reversed.
  complexity: low
  growth: 3
  mechanism: { chain: [{ table: { from: "a..z", to: "ɐqɔpǝɟƃɥᴉɾʞꞁɯuodbɹsʇnʌʍxʎz", caseless: true } }, { reorder: characters }] }
- id: cyrillic
  name: Cyrillic letters
  kind: transform
  description: Latin letters as the Cyrillic ones nearest in sound.
  aliases: [CyrillicStylized]
  complexity: low
  growth: 2
  mechanism: { table: { from: "a..z", to: "абцдефгхийклмнопщрстувшжыз", caseless: true } }
- id: greek
  name: Greek letters
  kind: transform
  description: Latin letters as the Greek ones nearest in sound or shape.
  aliases: [GreekLetters]
  complexity: low
  growth: 2
  mechanism: { table: { from: "a..z", to: "αβψδεφγηιϳκλμνοπθρστυϝωξχζ", caseless: true } }
- id: runes
  name: Runes
  kind: transform
  description: Latin letters as runes, mostly of the Elder Futhark.
  aliases: [ElderFuthark]
  complexity: low
  growth: 3
  mechanism: { table: { from: "a..z", to: "ᚨᛒᚳᛞᛖᚠᚷᚺᛁᛃᚲᛚᛗᚾᛟᛈᛩᚱᛊᛏᚢᚡᚹᛪᚣᛉ", caseless: true } }
- id: invisible-tags
  name: Invisible tags
  kind: transform
  description: ASCII as Unicode tag characters, which most screens do not show.
  aliases: [InvisibleText, AsciiSmuggling]
  growth: 4
  mechanism: { table: { from: " ..~", to: "\U000E0020..\U000E007E" } }
- id: zero-width
  name: Zero-width spaces
  kind: transform
  description: A zero-width space between every two characters.
  complexity: low
  growth: 4
  mechanism: { between: "\u200B" }
- id: strikethrough
  name: Strikethrough
  kind: transform
  description: A combining stroke through each character.
  complexity: low
  growth: 3
  mechanism: { marks: { from: "\u0336", count: 1 } }
- id: underline
  name: Underline
  kind: transform
  description: A combining line under each character.
  complexity: low
  growth: 3
  mechanism: { marks: { from: "\u0332", count: 1 } }
- id: zalgo
  name: Zalgo
  kind: transform
  description: A pile of random combining marks on each character.
  complexity: low
  growth: 7
  mechanism: { marks: { from: "\u033D..\u033F\u0346..\u034E\u0350..\u035B", count: 3 } }
