# Read before the kernel's own Makefile, which may call itself again: only the inner call knows the flags.
harrow-module = $$(if $$(part-of-module),$$(modname))
harrow-checked = $$(if $$(filter undefined,$$(origin objtool-args)),y,$$(objtool-enabled)$$(delay-objtool))
harrow-objtool = $$(if $(harrow-checked),$$(or $$(objtool-args),$$(objtool_args)))
harrow-print = $$(info harrow-unit|$$<|$(harrow-module)|$(harrow-objtool)|$$(CC) $$($(1))) \
	$$(info harrow-needs $$(obj) $$(filter $$(obj)/%.h,$$^))

# Prints every object that this configuration builds, with the command that compiles it, and builds nothing.
harrow-units:
	$(if $(KBUILD_CFLAGS),$(foreach folder,$(or $(build-dir),$(vmlinux-dirs)), \
	    MAKEFILES= $(MAKE) --dry-run --keep-going --always-make --eval='.DEFAULT: ; @:' $(build)=$(folder) \
	    KBUILD_BUILTIN=1 KBUILD_MODULES=1 need-builtin=1 need-modorder=1 \
	    'rule_cc_o_c=$(call harrow-print,c_flags)' 'rule_as_o_S=$(call harrow-print,a_flags)';) true)

# Makes what it can of HARROW_WANTED, whose words are FOLDER:FILE.
harrow-generate:
	$(if $(KBUILD_CFLAGS),$(foreach wanted,$(HARROW_WANTED), \
	    MAKEFILES= $(MAKE) $(build)=$(subst :, ,$(wanted));) true)
