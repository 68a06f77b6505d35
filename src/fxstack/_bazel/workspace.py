"""Evaluates a WORKSPACE as bazel does, up to the repositories that it declares."""

from __future__ import annotations

import ast
import re
from collections import ChainMap
from typing import TYPE_CHECKING, Any, Callable

from fxstack._bazel import rules, syntax
from fxstack._bazel.files import Files
from fxstack._bazel.interpreter import Budget, Function, Scope
from fxstack._bazel.repository import Context, Repository, Rule, place_of
from fxstack._bazel.values import BUILTINS, Label, Struct, UnknownError, shown

if TYPE_CHECKING:
    from fxstack._bazel.origins import Origins

_TOP = Label("", "", "WORKSPACE")
_FETCHING = {"download", "download_and_extract"}
_REMOTE = {"artifacts", "commit", "importpath", "registry", "remote", "requirement", "requirements"}
_IGNORED = ["android_ndk_repository", "android_sdk_repository", "bind"]
_IGNORED += ["register_execution_platforms", "register_toolchains"]
_FOR_BUILD_FILES = ("aspect", "configuration_field", "module_extension", "rule", "tag_class", "visibility")
_BAZELS_OWN = re.compile(r"src/main/java/com/google/devtools/build/lib/bazel/rules/.*\.WORKSPACE")


class Workspace:
    def __init__(
        self,
        main: Files,
        bazel: Files,
        version: str,
        arch: str,
        environment: dict[str, str],
        origins: Origins,
    ) -> None:
        self.arch, self.environment, self.origins = arch, environment, origins
        self._declared: dict[str, Repository] = {}
        self._given = {"": self._fixed("", main), "bazel_tools": self._fixed("bazel_tools", bazel)}
        self._modules: dict[Label, dict[str, Any] | UnknownError] = {}
        self._name, self._chunk, self._budget = "", 0, Budget()
        self._native: dict[str, Any] = {
            **dict.fromkeys(_IGNORED, lambda *_, **__: None),
            **self._rules(rules.BY_FILE["@bazel_tools//tools/build_defs/repo:local.bzl"]),
            "bazel_version": version,
            "existing_rule": self._existing,
            "existing_rules": lambda: {name: self._existing(name) for name in self._declared},
        }

    def repositories(self) -> list[Repository]:
        """All that the workspace declares, and then what bazel adds by itself."""
        self._run_workspace(
            Label("", "", "WORKSPACE.bazel") if "WORKSPACE.bazel" in self._given[""].files() else _TOP
        )
        own, added = dict(self._declared), []
        bazel = self._given["bazel_tools"].files()
        if "workspace_deps.bzl" in bazel:  # bazel 7
            table = self._load(Label("bazel_tools", "", "workspace_deps.bzl")).get("WORKSPACE_REPOS")
            if not isinstance(table, dict):
                raise UnknownError("bazel's workspace_deps.bzl has no WORKSPACE_REPOS")
            rule = Rule(self._declare, rules.http_archive, {}, "http_archive")
            return [*own.values(), *(Repository(n, rule, a, 0) for n, a in table.items() if n not in own)]
        parts = sorted(filter(_BAZELS_OWN.fullmatch, bazel))
        if not parts:
            raise UnknownError("bazel's source does not say which repositories it adds")
        for part in parts:  # their order is in bazel's Java, so take what each would add
            self._declared = dict(own)
            self._run_workspace(Label("bazel_tools", "", part))
            added += [each for name, each in self._declared.items() if name not in own]
        return [*own.values(), *added]

    def label(self, label: str | Label) -> Label:
        """As an attribute of a repository means it."""
        return _TOP.relative(label)

    def canonical(self, name: str) -> str:
        return "" if name == self._name else name

    def made(self, name: str) -> Repository:
        """The repository, once its rule has run."""
        repository = self._given.get(self.canonical(name)) or self._declared.get(name)
        if not repository:
            raise UnknownError(f"@{name} is not declared")
        repository.loaded = True
        self.run_rule(repository)
        if repository.failure:
            raise UnknownError(f"@{name}: {repository.failure}")
        return repository

    def run_rule(self, repository: Repository) -> None:
        if repository.ran:
            return
        repository.ran, rule, context = True, repository.rule, Context(self, repository)
        earlier, self._declared = self._declared, {**self._declared, repository.name: repository}
        loaded = repository.loaded  # reading its own files does not make it so
        try:
            if rule.name in rules.PIP_RULES:
                rules.pip_repository(context)
            else:
                starlark = isinstance(rule.implementation, Function)
                rule.implementation(context.for_starlark() if starlark else context)
        except UnknownError as error:
            repository.failure = error
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            repository.failure = UnknownError(f"its attributes are not understood ({error!r})")
        self._declared, repository.loaded = earlier, loaded

    @staticmethod
    def may_fetch(repository: Repository) -> bool:
        """False for a rule that only looks at the host: it cannot download, and names nothing remote."""
        implementation, given = repository.rule.implementation, repository.given
        if repository.rule.name in rules.PIP_RULES:
            return repository.loaded  # its wheels are declared by what it writes
        if not isinstance(implementation, Function) or implementation.may_use(_FETCHING):
            return True
        remote = any(given.get(name) for name in _REMOTE) or "://" in shown(given)
        return remote and implementation.may_use({"execute"})

    def _fixed(self, name: str, content: Files) -> Repository:
        repository = Repository(name, Rule(self._declare, None, {}), {}, 0)
        repository.ran = True
        repository.pending.append(lambda own: own.update(content))
        return repository

    def _rules(self, implementations: dict[str, Any]) -> dict[str, Rule]:
        return {name: Rule(self._declare, function, {}, name) for name, function in implementations.items()}

    def _declare(self, rule: Rule, given: dict[str, Any]) -> None:
        """Between two load()s the last of a name counts; after that, it is fixed."""
        name = given["name"]
        if not re.fullmatch(r"\w[\w.+-]*", name):
            raise UnknownError(f"{name!r} is not a repository's name")
        if name not in self._given and getattr(self._declared.get(name), "chunk", self._chunk) == self._chunk:
            self._declared[name] = Repository(name, rule, given, self._chunk)

    def _existing(self, name: str) -> dict[str, Any] | None:
        found = self._declared.get(name)
        return {**found.given, "kind": found.rule.name} if found else None

    def _run_workspace(self, file: Label) -> None:
        def workspace(name: str, **_: Any) -> None:
            self._name = name

        places = dict.fromkeys(("__embedded_dir__", "__workspace_dir__", "DEFAULT_SYSTEM_JAVABASE"), "/")
        scope = self._scope(file, {**self._native, **places, "workspace": workspace})
        for statement in self._parse(file):
            if self._bind_loaded(statement, file, scope):
                self._chunk += 1
            else:
                scope.run([statement])
        self._chunk += 1

    def _load(self, file: Label) -> dict[str, Any]:
        """A statement that fails spoils only the names in it: most of a .bzl is for BUILD files."""
        if str(file) in rules.BY_FILE:
            return dict(self._rules(rules.BY_FILE[str(file)]))
        if file not in self._modules:
            self._modules[file] = UnknownError(f"{file} loads itself")
            try:
                statements = self._parse(file)
            except UnknownError:
                del self._modules[file]  # its repository may be declared later
                raise
            scope = self._scope(file, {})
            for statement in statements:
                if not self._bind_loaded(statement, file, scope):
                    _run_tolerantly(statement, scope)
            self._modules[file] = dict(scope.names.maps[0])
        module = self._modules[file]
        if isinstance(module, UnknownError):
            raise UnknownError(str(module))
        return module

    def _bind_loaded(self, statement: ast.stmt, file: Label, scope: Scope) -> bool:
        load = syntax.loaded(statement)
        if not load:
            return False
        target = self._resolver(file)(load[0])
        try:
            module = self._load(target)
        except UnknownError as error:
            module = dict.fromkeys(load[1].values(), error)
        for name, symbol in load[1].items():
            scope.names[name] = module.get(symbol, UnknownError(f"{target} has no {symbol}"))
        return True

    def _parse(self, file: Label) -> list[ast.stmt]:
        return syntax.parse(place_of(self, file.repository, file.path).read(), str(file))

    def _resolver(self, file: Label) -> Callable[[Any], Label]:
        owner = self._declared.get(file.repository)
        mapping = (owner.given.get("repo_mapping") if owner else None) or {}

        def resolve(text: Any) -> Label:
            label = file.relative(text)
            name = mapping.get(f"@{label.repository}", label.repository).lstrip("@")
            return Label(self.canonical(name), label.package, label.name)

        return resolve

    def _scope(self, file: Label, more: dict[str, Any]) -> Scope:
        def repository_rule(implementation: Any, attrs: Any = None, **_: Any) -> Rule:
            if not isinstance(implementation, Function):
                raise UnknownError("a rule's implementation must be a function")
            return Rule(self._declare, implementation, dict(attrs or {}))

        label = self._resolver(file)
        known = {
            **BUILTINS,
            **dict.fromkeys(_FOR_BUILD_FILES, lambda *_, **__: Struct()),
            "Label": label,
            "attr": rules.attribute_kinds(label),
            "native": Struct(**self._native),
            "provider": lambda *_, **__: BUILTINS["struct"],
            "repository_rule": repository_rule,
        }
        return Scope(str(file), ChainMap({}, more, known), self._budget)


def _run_tolerantly(statement: ast.stmt, scope: Scope) -> None:
    own = scope.names.maps[0]
    try:
        scope.run([statement])
    except UnknownError as error:
        if isinstance(statement, ast.FunctionDef):
            own[statement.name] = error
            return
        # What it should have bound, and any list or dict that it may have left half changed.
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                changes = not isinstance(statement, ast.Assign) and isinstance(own.get(node.id), (list, dict))
                if changes or isinstance(node.ctx, ast.Store):
                    own[node.id] = error
        return
    for target in statement.targets if isinstance(statement, ast.Assign) else ():
        if isinstance(target, ast.Name) and isinstance(own[target.id], Rule):
            own[target.id].name = own[target.id].name or target.id
