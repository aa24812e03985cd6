export function teamView(page) { return { title: "Team", refresh() {} }; }
