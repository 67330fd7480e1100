// Loaded into every node process of a check. It asks Jest and Vitest for a JSON report, beside their usual output.
(function () {
  var fs = require("fs"), folder = process.env.TIERWORK_TEST_REPORTS, given = process.argv.slice(2);
  var runner = /(?:^|\/)(jest|vitest)(?:\.m?js)?$/.exec(process.argv[1] || "");
  var chosen = /^(--$|--(json|output-?file|reporter(=|$)|list-?tests|show-?config|init|help|version)|(list|bench|init)$)/i;
  if (!folder || !runner || given.some(function (word) { return chosen.test(word); })) return;
  delete process.env.TIERWORK_TEST_REPORTS; // so that runs that a test starts report nothing
  var report = folder + "/" + process.pid + "-" + Date.now() + ".json";
  try {
    fs.accessSync(folder, fs.constants.W_OK);
    if (runner[1] === "jest") return process.argv.push("--json", "--outputFile=" + report);
    // Reporters on the command line would replace those in the project's settings.
    var settings = fs.readdirSync(".").filter(function (name) { return /^vite(st)?\.config\./.test(name); });
    if (given.some(function (word) { return /^(-c|--config|-r|--root)/.test(word); })) return;
    if (settings.some(function (name) { return /reporters|outputFile/.test(fs.readFileSync(name, "utf8")); })) return;
    process.argv.push("--reporter=default", "--reporter=json", "--outputFile.json=" + report);
  } catch (error) {
    // The check runs as it is, and its output is read.
  }
})();
